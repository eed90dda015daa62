sonosynth_install(USPseudoCT "USPseudoCT.py" "USPseudoCTLib/*" "Resources/*")

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT USPseudoCT.py)
endif()
