cmake_minimum_required(VERSION 3.16.3...3.28.0 FATAL_ERROR)

project(SonoSynth)

set(EXTENSION_CATEGORY "Ultrasound")
set(EXTENSION_CONTRIBUTORS "The SonoSynth contributors")
set(EXTENSION_DESCRIPTION "Live ultrasound from an abdominal segmentation or CT, with lesions and breathing; landmark registration of 3D ultrasound to CT, and pseudo-CT. For research and teaching, not diagnosis.")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")
# The Extensions Index also needs EXTENSION_HOMEPAGE, EXTENSION_ICONURL and EXTENSION_SCREENSHOTURLS: public addresses
# of this repository, of Resources/Icons/SonoSynth.png and of the pictures in Resources/Screenshots.
# Its entry is Resources/SonoSynth.json, whose scm_url needs the first of them.

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# Installs the files that match the patterns, found from the calling folder, in Slicer's folder of scripted modules.
function(sonosynth_install name)
  file(GLOB_RECURSE files RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS ${ARGN})
  list(FILTER files EXCLUDE REGEX "(^|/)(__pycache__/|\\.)")
  set(scripts ${files})
  set(resources ${files})
  list(FILTER scripts INCLUDE REGEX "\\.py$")
  list(FILTER resources EXCLUDE REGEX "\\.py$")
  slicerMacroBuildScriptedModule(NAME ${name} SCRIPTS ${scripts} RESOURCES ${resources})
endfunction()

# Called from here, so that no path starts with "../" and lands outside the installed folder.
sonosynth_install(SonoSynthLibrary "sonosynth/*" "Resources/ColorTables/*")

add_subdirectory(USSimulation)
add_subdirectory(USLesionEditor)
add_subdirectory(USPseudoCT)
## NEXT_MODULE

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
