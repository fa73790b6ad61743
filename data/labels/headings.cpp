#include "data/labels/headings.h"

#include "data/parse.h"

namespace fg {
namespace {

// The usual headings of each role, the likeliest first, without spaces or punctuation.
const std::map<std::string, std::string> kUsualHeadings = {
    {"video",
     "video videoid videoname videofile videofilename file filename clip clipid clipname recording movie "
     "mediafilename mediafile mediafilepath observationid"},
    {"start", "start starttime starttimestamp tstart timestart segmentstart begin begintime onset from"},
    {"end", "end endtime endtimestamp tend timeend segmentend stop stoptime stoptimestamp offset finish to"},
    {"label",
     "label labelname action actionlabel class classname behavior behaviour activity event phase annotation "
     "category type"},
    {"subset", "subset split set partition"},
    {"group", "group person participant participantid"},
    {"duration", "videoduration videolength mediaduration totallength duration"},
    {"labelled_from", "labelledfrom labeledfrom labelledstart labeledstart"},
    {"labelled_to", "labelledto labeledto labelleduntil labeleduntil labelledend labeledend"},
    {"score", "score confidence probability"},
    {"gentime", "gentime"}};

// An ending of a heading, and the unit that it names. Seconds come first, so they win over frames.
constexpr std::pair<const char*, const char*> kUnitEndings[] = {{"", ""},
                                                                {"s", "s"},
                                                                {"sec", "s"},
                                                                {"secs", "s"},
                                                                {"seconds", "s"},
                                                                {"inseconds", "s"},
                                                                {"ssmsec", "s"},
                                                                {"hhmmssms", "s"},
                                                                {"hhmmss", "s"},
                                                                {"mmss", "s"},
                                                                {"ms", "ms"},
                                                                {"msec", "ms"},
                                                                {"milliseconds", "ms"},
                                                                {"min", "min"},
                                                                {"minutes", "min"},
                                                                {"frame", "frames"},
                                                                {"frames", "frames"}};

std::string letters_of(const std::string& heading) {
  std::string letters = folded(heading);
  std::erase_if(letters, [](unsigned char letter) { return letter < 128 && std::isalnum(letter) == 0; });
  return letters;
}

}  // namespace

std::map<std::string, Heading> find_roles(const std::vector<std::string>& cells,
                                          const LabelOptions& options) {
  std::map<std::string, std::vector<size_t>> columns;
  for (size_t i = 0; i < cells.size(); ++i) columns[letters_of(cells[i])].push_back(i);
  std::map<std::string, Heading> roles;
  for (const auto& [role, usual] : kUsualHeadings) {
    const std::string given = letters_of(heading_for(role, options));
    for (const auto& [ending, unit] : kUnitEndings) {
      for (const std::string& stem : split_at(usual, ' ')) {
        const auto found = columns.find(given.empty() ? stem + ending : given);
        if (found == columns.end() || roles.contains(role)) continue;
        if (found->second.size() > 1 && roles.contains("end") && roles.contains("label")) {
          throw InputError("two columns are headed ", in_quotes(cells[found->second[0]]));
        }
        roles[role] = {found->second[0], cells[found->second[0]], unit};
      }
    }
    for (const auto& [ending, unit] : kUnitEndings) {  // of a heading that the user named
      if (roles.contains(role) && !given.empty() && given.ends_with(ending)) roles[role].unit = unit;
    }
  }
  return roles;
}

void require_known_roles(const LabelOptions& options) {
  std::vector<std::string> roles;
  for (const auto& [role, usual] : kUsualHeadings) roles.push_back(role);
  for (const std::string& item : items_of(options.columns)) {
    const size_t colon = item.find_first_of(":=");
    if (colon != std::string::npos && kUsualHeadings.contains(folded(item.substr(0, colon)))) continue;
    throw InputError("the setting columns has ", in_quotes(item),
                     "; each item must be ROLE:HEADING, and the roles are ", some_of(roles, roles.size()));
  }
}

}  // namespace fg
