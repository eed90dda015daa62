sonosynth_install(USSimulation "USSimulation.py" "USSimulationLib/*" "Resources/*")

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT USSimulation.py)
endif()
