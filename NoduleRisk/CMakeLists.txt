slicerMacroBuildScriptedModule(
  NAME NoduleRisk
  SCRIPTS NoduleRisk.py
  RESOURCES
    Resources/Icons/NoduleRisk.png
    Resources/UI/NoduleRisk.ui
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT NoduleRisk.py)
endif()
