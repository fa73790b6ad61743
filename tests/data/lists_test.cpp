#include "data/labels/labels.h"

#include "tests/support.h"

namespace fg {
namespace {

constexpr const char* kActionTable = "id,verb,noun,action\n0,0,1,take wrap:plastic\n1,2,0,open door\n";

std::string summary(const Annotations& annotations) {
  std::string lines;
  for (const Video& video : annotations.videos) {
    for (const auto& [start, end, label, id] : video.segments) {
      lines += text(video.subset, '|', video.name, '|', id, '|', start, '|', end, '|', label, '\n');
    }
  }
  return lines;
}

TEST(Lists, ReadEachLayoutOfActions) {
  const auto first_action = [](const std::string& table) {
    const Scratch folder;
    folder.write("actions.csv", table);
    const ActionClass action =
        read_labels(folder.write("training.csv", "0, v, 0, 30, 0, 0, 0\n")).table.at(0);
    return text(action.words, '|', action.verb, '|', action.noun);
  };
  EXPECT_EQ(first_action(kActionTable), "take plastic wrap|0|1");
  EXPECT_EQ(first_action("id,action,verb,noun\n0, pick-up_jug:measuring,3,010\n"),
            "pick-up measuring jug|3|10");
  EXPECT_EQ(first_action("0, 3_7, Inspect/Read_recipe\n"), "Inspect recipe|3|7");
  EXPECT_EQ(first_action("1, 0_0, b\n0, 1_2, Take_eating:utensil\n"), "Take eating utensil|1|2");
}

TEST(Lists, ReadRulstmsAsPeopleSaveThem) {
  const auto read = [](const std::string& list) {
    const Scratch folder;
    folder.write("Actions.CSV", kActionTable);
    folder.write("validation2.csv", list);
    return summary(read_labels(folder / "", {.fold = 2}));
  };
  for (const char* list :
       {"007, P01_01, 0000000090, 0000000105, 002, 000, 0001\n",
        "\xEF\xBB\xBF"
        "007;P01_01;90;105;2;0;1\r\n\r\n;;;\r\n",
        "007\tP01_01\t90.0\t105\t2\t0\t1",
        "My list\n\nID,Video,Start,Stop,Verb,Noun,Action\n\"007\",P01_01,90,105,2,0,1,\n"}) {
    EXPECT_EQ(read(list), "validation|P01_01|007|3|3.5|open door\n") << list;
  }
  const std::string faults = error_of([&] {
    read("a,v,9,3,0,0,0\n\nb,v,1,2,0,0,7\nc,v,x,2,0,0,0\nd,v,1,2\ne,v,1,2,0,0,0\ne,v,1,3,0,0,0\n");
  });
  for (const char* fault : {"validation2.csv, line 1: the segment ends", "line 3: action is \"7\"",
                            "line 4: start is \"x\"", "line 5", "line 7: the id \"e\""}) {
    EXPECT_TRUE(contains(faults, fault));
  }
  EXPECT_TRUE(contains(error_of([&] { read("a,\"v,1,2,0,0,0\n"); }), "quotation mark"));
  EXPECT_TRUE(contains(error_of([&] { read("a,caf\xE9,1,2,0,0,0\n"); }), "UTF-8"));
}

TEST(Lists, PreferEpicsTimesAndFindItsGroups) {
  const Scratch folder;
  folder.write("actions.csv", kActionTable);
  folder.write("validation.csv", "x, P18_01, 4, 101, 0, 1, 0\n");
  folder.write(
      "EPIC_100_validation.csv",
      "narration_id,video_id,start_timestamp,stop_timestamp,all_nouns,verb_class,noun_class\n"
      "x,P18_01,00:00:00.14,00:01:03.37,\"['a', "
      "'b']\",0,1\ny,P01_01,00:00:01.00,00:00:02.00,[],2,0\nz,P01_01,00:00:03.00,00:00:04.00,[],9,9\n");
  folder.write("EPIC_100_tail_nouns.csv", "noun\n0\n");
  folder.write("EPIC_100_unseen_participant_ids_validation.csv", "participant_id\nP18\n");
  const Annotations annotations = read_labels(folder / "");
  EXPECT_EQ(summary(annotations),
            "validation|P18_01|x|0.14|63.37|take wrap:plastic\nvalidation|P01_01|y|1|2|open "
            "door\nvalidation|P01_01|z|3|4|\n");
  EXPECT_EQ(annotations.groups.at("unseen"), std::set<std::string>{"x"});
  EXPECT_EQ(annotations.groups.at("tail_action"), std::set<std::string>{"y"});
  EXPECT_TRUE(annotations.groups.at("tail_verb").empty());
}

TEST(Lists, SplitEpic55ByRulstmsVideos) {
  const Scratch folder;
  folder.write("actions.csv", kActionTable);
  folder.write(
      "EPIC_train_action_labels.csv",
      "uid,video_id,start_timestamp,stop_timestamp,verb_class,noun_class\n0,a,1,2,2,0\n1,b,3,4,2,0\n");
  folder.write("training_videos.csv", "b\n");
  folder.write("validation_videos.csv", "a\n");
  folder.write("EPIC_many_shot_verbs.csv", "verb_class,verb\n2,open\n");
  const Annotations annotations = read_labels(folder / "");
  EXPECT_EQ(summary(annotations), "training|b|1|3|4|open door\nvalidation|a|0|1|2|open door\n");
  EXPECT_EQ(annotations.many_shot_verbs, std::set<int64_t>{2});
}

TEST(Lists, KnowAVideoInAnySpellingAndARowThatWasPastedTwice) {
  const Scratch folder;
  folder.write("actions.csv", kActionTable);
  folder.write("training.csv", "a,v,0,30,2,0,1\nb,V.MP4,30,60,2,0,1\na,v,0,30,2,0,1\n");
  folder.write("validation.csv", "c,V,60,90,2,0,1\n");
  folder.write("EPIC_100_video_info.csv", "video_id,duration\nV.mp4,9\n");
  const Annotations lists = read_labels(folder / "");
  EXPECT_EQ(summary(lists),
            "training|v|a|0|1|open door\ntraining|v|b|1|2|open door\nvalidation|v|c|2|3|open door\n");
  EXPECT_EQ(lists.videos.size(), 2);
  EXPECT_EQ(lists.videos[0].duration, 9);
  folder.write("validation.csv", "c,p1/w,60,90,2,0,1\nd,p2/w,60,90,2,0,1\n");
  EXPECT_TRUE(contains(error_of([&] { read_labels(folder / ""); }), "two paths"));
}

TEST(Lists, OfEpicAloneGiveVerbsWithTheirNamesAndDurations) {
  const Scratch folder;
  folder.write("EPIC_100_train.csv",
               "narration_id,video_id,start_timestamp,stop_timestamp,verb_class,noun_class\nx,v,1,2,3,0\ny,v,"
               "3,4,3,1\n");
  folder.write("EPIC_100_verb_classes.csv", "id,key,instances\r\n3,open,\"['open', 'unzip']\"");
  folder.write("EPIC_100_video_info.csv", "video_id,duration,fps\nv,60.5,59.94\n");
  EXPECT_EQ(read_labels(folder / "").table.size(), 2);
  const Annotations verbs = read_labels(folder / "", {.target = "verb"});
  EXPECT_EQ(summary(verbs), "training|v|x|1|2|open\ntraining|v|y|3|4|open\n");
  EXPECT_EQ(verbs.videos[0].duration, 60.5);
}

}  // namespace
}  // namespace fg
