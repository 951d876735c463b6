# Puts the parts of the profile's page together, as a string in the tool. Editing one configures the build again.

function(ulna_embed_page target)
  foreach(part Page.html Style.css Common.js Chart.js Timeline.js Roofline.js Arena.js Table.js Main.js)
    set(path ${PROJECT_SOURCE_DIR}/cli/report/page/${part})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} ${part})
  endforeach()
  string(CONFIGURE "${Page.html}" page @ONLY)
  set(source ${PROJECT_BINARY_DIR}/PageTemplate.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include <string_view>

namespace ulna::cli
{
extern const std::string_view PageTemplate;
const std::string_view PageTemplate = R"page(@page@)page";
}
]])
  target_sources(${target} PRIVATE ${source})
endfunction()
