slicerMacroBuildScriptedModule(
  NAME NoduleRules
  SCRIPTS NoduleRules.py
  RESOURCES
    Resources/Icons/NoduleRules.png
    Resources/UI/NoduleRules.ui
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT NoduleRules.py)
endif()
