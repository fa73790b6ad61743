// A trained run in a program of your own. It prints each record as soon as it is known.
//   live RUN < rows.csv                       a row of features on each line
//   live RUN WIDTH HEIGHT FPS < frames.rgb    raw frames, as from: ffmpeg -i IN -f rawvideo -pix_fmt rgb24 -
#include <foregrad/run.h>

#include <iostream>
#include <sstream>

// A record also has its time, start, end, labels and scores as members.
void print(const std::vector<fg::Record>& records) {
  for (const fg::Record& record : records) std::cout << record.json << '\n' << std::flush;
}

void follow_rows(const std::string& folder) {
  fg::TrainedRun run(folder);
  for (std::string line; std::getline(std::cin, line);) {
    std::vector<float> row;
    std::istringstream cells(line);
    for (std::string cell; std::getline(cells, cell, ',');) {
      row.push_back(static_cast<float>(std::stod(cell)));
    }
    print(run.push_row(row));
  }
  print(run.finish());
}

void follow_frames(const std::string& folder, int64_t width, int64_t height, double rate) {
  fg::TrainedRun run(folder, {.frame_rate = rate});
  std::vector<uint8_t> rgb(3 * width * height);
  while (std::cin.read(reinterpret_cast<char*>(rgb.data()), std::ssize(rgb))) {
    print(run.push_frame(rgb, width, height));
  }
  print(run.finish());
  if (std::cin.gcount() != 0) throw std::runtime_error("the input ends within a frame. Is the size right?");
}

int main(int argc, char** argv) {
  try {
    if (argc == 2) {
      follow_rows(argv[1]);
    } else if (argc == 5) {
      follow_frames(argv[1], std::stoi(argv[2]), std::stoi(argv[3]), std::stod(argv[4]));
    } else {
      throw std::runtime_error("usage: live RUN [WIDTH HEIGHT FPS]");
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
