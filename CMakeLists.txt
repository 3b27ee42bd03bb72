cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(NoduleSuite)

# The Extensions Index reads these as plain text.
set(EXTENSION_HOMEPAGE "https://github.com/NoduleSuite/SlicerNoduleSuite")
set(EXTENSION_CONTRIBUTORS "NoduleSuite contributors")
set(EXTENSION_DESCRIPTION "Judge lung nodules on CT: a graph-attention suspicion score, Local Moran's I habitats and decision rules, for one scan or a cohort. For research use only.")
set(EXTENSION_ICONURL "https://raw.githubusercontent.com/NoduleSuite/SlicerNoduleSuite/main/Resources/NoduleSuite.png")
set(EXTENSION_SCREENSHOTURLS "https://raw.githubusercontent.com/NoduleSuite/SlicerNoduleSuite/main/Resources/Screenshots/NoduleRisk.png https://raw.githubusercontent.com/NoduleSuite/SlicerNoduleSuite/main/Resources/Screenshots/NoduleHabitat.png https://raw.githubusercontent.com/NoduleSuite/SlicerNoduleSuite/main/Resources/Screenshots/NoduleRules.png")
# SlicerRadiomics is no dependency, since that would keep the extension from macOS. Windows is offered it on first use.
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(NoduleLogic)
add_subdirectory(NoduleRisk)
add_subdirectory(NoduleHabitat)
add_subdirectory(NoduleRules)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
