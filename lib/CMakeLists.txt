add_subdirectory(Config)
add_subdirectory(Runtime)

if(TILEGEMM_BUILD_EMULATOR)
  add_subdirectory(Emulator)
endif()
