#include "HostMemory.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <unistd.h>

using namespace tilegemm;

namespace {

TEST(UsedBytes, IsZeroExactlyWhereNothingWasAdded) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::array<char, 256> marks{};
    UsedBytes used;
    for (int step = 0; step < 30; ++step) {
      char *first = marks.data() + random() % 224;
      int bytes = 1 + static_cast<int>(random() % 32);
      ASSERT_EQ(used.isZero(first, bytes), std::count(first, first + bytes, 1) == 0);
      if (step % 3)
        continue;
      used.add(first, bytes);
      std::fill_n(first, bytes, 1);
    }
  }
}

TEST(UsedBytes, CoverTheFilesDataAndEveryWrite) {
  constexpr int64_t kBytes = 64 << 20, kOffset = 4112;
  std::mt19937 random(2);
  std::unique_ptr<FILE, int (*)(FILE *)> file(std::tmpfile(), std::fclose);
  int descriptor = fileno(file.get());
  ASSERT_EQ(ftruncate(descriptor, kOffset + kBytes), 0);
  std::vector<int64_t> places{0, kBytes - 1};
  while (places.size() < 20)
    places.push_back(static_cast<int64_t>(random() % kBytes));
  for (size_t index = 10; index < places.size(); ++index)
    ASSERT_EQ(pwrite(descriptor, "x", 1, kOffset + places[index]), 1);

  std::shared_ptr<HostMemory> memory = HostMemory::map(descriptor, kOffset, kBytes).value();
  for (size_t index = 0; index < 10; ++index)
    memory->data()[places[index]] = 'x';
  UsedBytes used = memory->used();
  for (int64_t place : places)
    EXPECT_FALSE(used.isZero(memory->data() + place, 1)) << place;
}

} // namespace
