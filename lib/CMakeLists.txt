add_subdirectory(Support)
add_subdirectory(Config)
add_subdirectory(Runtime)
add_subdirectory(Tools)

if(TILEGEMM_BUILD_EMULATOR)
  add_subdirectory(Emulator)
endif()
