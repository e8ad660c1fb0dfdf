add_executable(pawl-auction audit.c crowd.c main.c market.c options.c schema.c)
target_link_libraries(pawl-auction PRIVATE pawl::pawl pthread)
