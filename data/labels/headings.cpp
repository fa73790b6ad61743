// Which column of a spreadsheet is which.
#include <algorithm>

#include "data/labels/formats.h"
#include "data/parse.h"

namespace fg {
namespace {

// The usual headings of each role, the likeliest first, without spaces or punctuation.
const std::map<std::string, std::string> kUsualHeadings = {
    {"video",
     "video videoid videoname videofile videofilename file filename clip clipid clipname recording movie "
     "mediafilename mediafile mediafilepath observationid observation videopath filepath"},
    {"start", "start starttime starttimestamp tstart timestart segmentstart begin begintime onset from"},
    {"end", "end endtime endtimestamp tend timeend segmentend stop stoptime stoptimestamp offset finish to"},
    {"label",
     "label labelname action actionlabel class classname behavior behaviour activity event phase annotation "
     "actionname behaviorname behaviourname activityname eventname category type"},
    {"subset", "subset split set partition"},
    {"group", "group person participant participantid"},
    {"duration", "videoduration videolength mediaduration totallength duration durationsf durationhmsf"},
    {"labelled_from", "labelledfrom labeledfrom labelledstart labeledstart"},
    {"labelled_to", "labelledto labeledto labelleduntil labeleduntil labelledend labeledend"},
    {"time", "time timerelativesf timerelativehmsf timestamp timerelativehms"},
    {"status", "behaviortype eventtype status"},
    {"rater",
     "rater annotator coder observer labeller labeler scorer ratedby annotatedby codedby observedby "
     "labelledby labeledby scoredby"},
    {"subject", "subject animal individual"},
    {"tier", "tier tiername"},
    {"observation", "observationid eventlog"},
    {"time_offset", "timeoffset"},
    {"score", "score confidence probability"},
    {"gentime", "gentime"}};

// What may follow a usual heading, and the unit that it names. Seconds come first, so they win over frames.
// They also win in a heading that names two, such as "min:sec" or "ss.msec".
const std::pair<std::string, std::string> kUnitWords[] = {
    {"s", "s sec secs second seconds ss inseconds ssmsec hhmmssms hhmmss mmss"},
    {"ms", "ms msec msecs millis millisecond milliseconds"},
    {"us", "us µs μs usec microseconds"},
    {"ns", "ns nsec nanoseconds"},
    {"min", "min mins minute minutes"},
    {"h", "h hr hrs hour hours"},
    {"frames", "frame frames"}};

// "startTime_ms" has the words start, time and ms.
std::vector<std::string> words_of(const std::string& heading) {
  std::string spaced;
  for (unsigned char before = ' '; const unsigned char letter : heading) {
    if (std::isupper(letter) != 0 && std::islower(before) != 0) spaced += ' ';
    spaced += letter < 128 && std::isalpha(letter) == 0 && letter != '\'' ? ' ' : static_cast<char>(letter);
    before = letter;
  }
  return split_words(folded(spaced));
}

// A unit is a word of its own. A short one must not come first, as in "min time" or "s_time".
std::string unit_named_in(const std::string& heading) {
  const std::vector<std::string> words = words_of(heading);
  if (words.empty()) return "";
  for (const auto& [unit, names] : kUnitWords) {
    for (const std::string& name : split_at(names, ' ')) {
      const bool may_lead = name.size() > 3 || name == "ms";
      if (std::find(words.begin() + (may_lead ? 0 : 1), words.end(), name) != words.end()) return unit;
    }
  }
  return "";
}

// Each spelling of a role's usual headings, the likeliest first, with its unit.
using SpelledHeadings = std::vector<std::pair<std::string, std::string>>;
const SpelledHeadings& usual_headings(const std::string& role) {
  thread_local std::map<std::string, SpelledHeadings> made;
  SpelledHeadings& headings = made[role];
  if (!headings.empty()) return headings;
  const std::vector<std::string> stems = split_at(kUsualHeadings.at(role), ' ');
  for (const std::string& stem : stems) headings.emplace_back(stem, "");
  for (const std::string& ending :
       split_words(is_one_of(role, "rater subject") ? "id name initials number" : "")) {
    for (const std::string& stem : stems) headings.emplace_back(stem + ending, "");
  }
  for (const auto& [unit, names] : kUnitWords) {
    for (const std::string& name : split_at(names, ' ')) {
      if (!is_time(role) && name != "s") continue;  // a plural
      for (const std::string& stem : stems) headings.emplace_back(stem + name, is_time(role) ? unit : "");
    }
  }
  return headings;
}

// The letters of the heading that the user named for a role, and its unit.
std::pair<std::string, std::string> named_heading(const std::string& role, const std::string& heading) {
  for (const auto& usual : usual_headings(role)) {
    if (usual.first == letters_of(heading)) return usual;
  }
  return {letters_of(heading), is_time(role) ? unit_named_in(heading) : ""};
}

}  // namespace

std::string letters_of(const std::string& heading) {
  std::string letters = name_key(heading);
  std::erase_if(letters, [](unsigned char letter) { return letter < 128 && std::isalnum(letter) == 0; });
  return letters;
}

bool mentions(const std::string& name, const std::string& parts) {
  const auto is_in_name = [&](const std::string& part) { return name.find(part) != std::string::npos; };
  return std::ranges::any_of(split_words(parts), is_in_name);
}

bool is_time(const std::string& role) {
  return is_one_of(role, "start end time duration gentime time_offset labelled_from labelled_to");
}

Roles find_roles(const std::vector<std::string>& cells, const LabelOptions& options) {
  std::map<std::string, std::vector<size_t>> columns;
  for (size_t i = 0; i < cells.size(); ++i) columns[letters_of(cells[i])].push_back(i);
  Roles roles;
  for (const auto& [role, usual] : kUsualHeadings) {
    const std::string given = letters_of(heading_for(role, options));
    SpelledHeadings named;
    if (columns.contains(given) && !given.empty()) named = {named_heading(role, cells[columns[given][0]])};
    const bool is_open = named.empty() && (given.empty() || options.inherited.contains("columns"));
    for (const auto& [letters, unit] : is_open ? usual_headings(role) : named) {
      const auto found = columns.find(letters);
      if (found == columns.end() || roles.contains(role)) continue;
      if (found->second.size() > 1 && role != "time" && roles.contains("end") && roles.contains("label")) {
        throw InputError("two columns are headed ", in_quotes(cells[found->second[0]]));
      }
      roles[role] = {found->second[0], cells[found->second[0]], unit};
    }
  }

  // A list of events has one time in each row, and no end.
  const auto time = roles.extract("time");
  if (time && (heading_for("start", options).empty() || options.inherited.contains("columns"))) {
    roles.emplace("start", time.mapped());
  }
  if (roles.contains("start") && roles.contains("end") && roles["start"].column == roles["end"].column) {
    roles.erase("end");
  }

  // The time offset is BORIS's. It and these others may share their column with no other role.
  if (!roles.contains("observation")) roles.erase("time_offset");
  for (const char* role : {"observation", "time_offset", "status", "rater", "subject", "tier"}) {
    auto own = roles.extract(role);
    if (own && !has_role(roles, own.mapped().column)) roles.insert(std::move(own));
  }

  // Beside "t_max", "t_min" is a minimum.
  if (roles.contains("start") && roles.contains("end") && roles["start"].unit == "min") {
    if (std::ranges::count(words_of(roles["end"].text), "max") > 0) roles["start"].unit = roles["end"].unit;
  }
  return roles;
}

size_t column_of(const Roles& roles, const std::string& role) {
  return roles.contains(role) ? roles.at(role).column : SIZE_MAX;
}

bool has_role(const Roles& roles, size_t column) {
  return std::ranges::any_of(roles, [&](const auto& role) { return role.second.column == column; });
}

bool may_be(const std::string& heading, const std::string& roles) {
  const auto is_listed = [&](const auto& role) { return is_one_of(role.first, roles); };
  return std::ranges::any_of(find_roles({heading}, {}), is_listed);
}

void settle_units(Roles& roles, const LabelOptions& options) {
  const std::string& given = options.time_unit;
  const std::string first = roles.at("start").unit;
  const std::string named = first.empty() && roles.contains("end") ? roles.at("end").unit : first;
  for (auto& [role, heading] : roles) {
    if (!is_time(role)) continue;
    const bool may_be_of_video = role == "duration" && roles.contains("end");
    if (heading.unit.empty() && !may_be_of_video) heading.unit = named;
    if (heading.unit == "frames" && given.starts_with("frames")) heading.unit = given;
    if (heading.unit.empty() && !may_be_of_video && given != "auto") heading.unit = given;

    const bool is_bound = role == "start" || role == "end";
    if (is_bound && given != "auto" && heading.unit != given && !options.inherited.contains("time_unit")) {
      throw InputError("time_unit is ", given, ", but the heading ", in_quotes(heading.text),
                       " has the unit ", heading.unit, ". Leave the setting out, or correct the heading.");
    }
    if ((heading.unit == "frames" && role != "duration") ||
        (heading.unit.starts_with("frames") && options.label_rate == 0)) {
      throw InputError("its times count frames. Give their rate",
                       named.starts_with("frames_") ? ": --set label_rate=FPS"
                                                    : " and first number: --set label_rate=FPS --set "
                                                      "time_unit=frames_from_0 (or frames_from_1)",
                       roles.contains("score")
                           ? ". That is for labels alone: convert the times of results to seconds."
                           : "");
    }
  }
  const auto counts_frames = [](const auto& role) { return role.second.unit.starts_with("frames"); };
  if (options.label_rate > 0 && !options.inherited.contains("label_rate") &&
      std::ranges::none_of(roles, counts_frames)) {
    throw InputError(
        "label_rate is ", options.label_rate, ", but no time is read as a frame. ",
        named.empty()
            ? "If they are frames, add --set time_unit=frames_from_0 (or frames_from_1). If not, leave"
            : "Leave",
        " label_rate out.");
  }
}

void require_known_roles(const LabelOptions& options) {
  const std::vector<std::string> roles = keys_of(kUsualHeadings);
  for (const std::string& item : items_of(options.columns)) {
    const size_t colon = item.find_first_of(":=");
    if (colon != std::string::npos && kUsualHeadings.contains(folded(item.substr(0, colon)))) continue;
    throw InputError("the setting columns has ", in_quotes(item),
                     "; each item must be ROLE:HEADING, and the roles are ", some_of(roles, roles.size()));
  }
}

}  // namespace fg
