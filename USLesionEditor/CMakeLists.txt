sonosynth_install(USLesionEditor "USLesionEditor.py" "USLesionEditorLib/*" "Resources/*")

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT USLesionEditor.py)
endif()
