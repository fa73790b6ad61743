#include "data/text/xml.h"

#include <algorithm>
#include <string>

#include "engine/error.h"

namespace fg {
namespace {

struct PrefixRemover : pugi::xml_tree_walker {
  bool for_each(pugi::xml_node& node) override {
    const std::string name = node.name();
    if (name.find(':') != std::string::npos) node.set_name(name.substr(name.find(':') + 1).c_str());
    return depth() < kMaxXmlDepth;
  }
};

}  // namespace

pugi::xml_document parse_xml(std::string_view utf8) {
  if (utf8.size() > kMaxXmlBytes) throw InputError("XML may have at most ", kMaxXmlBytes >> 20, " MiB");
  pugi::xml_document document;
  const pugi::xml_parse_result result = document.load_buffer(
      utf8.data(), utf8.size(), pugi::parse_default | pugi::parse_ws_pcdata_single, pugi::encoding_utf8);
  if (!result) {
    const int64_t line = 1 + std::ranges::count(utf8.substr(0, result.offset), '\n');
    throw InputError("line ", line, " is not valid XML: ", result.description());
  }
  PrefixRemover remover;
  if (!document.traverse(remover)) throw InputError("its XML is nested more than ", kMaxXmlDepth, " deep");
  return document;
}

}  // namespace fg
