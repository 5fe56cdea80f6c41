find_package(Threads REQUIRED)
claimgate_layer(os Threads::Threads ${CMAKE_DL_LIBS})
