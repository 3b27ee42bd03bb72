slicerMacroBuildScriptedModule(
  NAME NoduleHabitat
  SCRIPTS NoduleHabitat.py
  RESOURCES
    Resources/Icons/NoduleHabitat.png
    Resources/UI/NoduleHabitat.ui
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT NoduleHabitat.py)
endif()
