# Installs the headers that generated kernels are compiled against. They are no public interface, so
# they go to a folder of their own. Highway's come along, so that users need not install it.
function(_jagreduce_install_engine destination)
  set(src ${PROJECT_SOURCE_DIR}/src)
  install(DIRECTORY ${src}/engine DESTINATION ${destination})
  install(DIRECTORY ${src}/cpu/loops DESTINATION ${destination}/cpu)
  install(DIRECTORY ${src}/cuda/kernels DESTINATION ${destination}/cuda)
  foreach(device cpu cuda)
    install(FILES ${src}/${device}/tuning.hpp DESTINATION ${destination}/${device})
  endforeach()
  install(DIRECTORY ${JAGREDUCE_HIGHWAY_INCLUDE_DIR}/hwy DESTINATION ${destination}
          REGEX "/hwy/(contrib|tests)$" EXCLUDE)
endfunction()
