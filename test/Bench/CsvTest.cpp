#include "Workload.h"

#include <gtest/gtest.h>

#include <random>

using namespace tilegemm;
using namespace tilegemm::bench;

namespace {

Row firstRow(std::string_view csv) { return parseWorkloads(csv).value().at(0); }
std::string error(std::string_view csv) {
  auto rows = parseWorkloads(csv);
  return rows ? "no error" : rows.error().message;
}

TEST(Csv, ReadsFilesAsSpreadsheetsSaveThem) {
  for (const char *csv :
       {"name,m,n,k,peer_us\nx,4096,64,128,1.5",
        "\uFEFFName, M, N, K, Peer_us,,\r\n\r\n\"x\",\"4,096\",64.0,1.28E+02,1.5,,\r\n,,,,\r\n",
        "k,n,m,peer_us,name,note\r128,64,4096,1.5,x,\"two\r\nlines, \"\"quoted\"\"\"\r",
        "sep=;\nname;m;n;k;peer_us\nx;4.096;64;128;1,5\n",
        "name;m;n;k;peer_us\nx;4096;64;128;1.5\n",
        "name\tm\tn\tk\tPeer Us\r\nx\t4 096\t64\t128\t1.5\t\t\r\n",
        "Shapes, by model\n\nname;m;n;k;Peer (µs)\n# decode\nx;4'096;+64;128\u00A0;1,5\n",
        "name,m,n,k,m,peer-us\nname,m,n,k,m,peer-us\nx,4096,64,128,4096,1.5\n"}) {
    ASSERT_EQ(error(csv), "no error") << csv;
    EXPECT_EQ(parseWorkloads(csv)->size(), 1U) << csv;
    Row row = firstRow(csv);
    EXPECT_EQ(row.name, "x") << csv;
    EXPECT_EQ(row.workload->flops(), 2.0 * 4096 * 64 * 128) << csv;
    EXPECT_EQ(row.peerMicroseconds, 1.5) << csv;
  }
}

TEST(Csv, FindsTheDecimalMark) {
  for (auto [rows, microseconds] : {std::pair{"1;16;16;0.125", 0.125},
                                    {"1;16;16;0,125", 0.125},
                                    {"1;16;16;1234.567", 1234.567},
                                    {"1;16;16;1,234;7.1", 1.234},
                                    {"1;16;16;1.234,5", 1234.5},
                                    {"1;16;16;1.234\n1;16;16;2,5", 1234},
                                    {"1;16;16;1.234\n1;16;16;2.5", 1.234},
                                    {"4.096;16;16;1.234", 1234},
                                    {"4,096;16;16;1,234", 1234}})
    EXPECT_EQ(firstRow(concat("m;n;k;peer_us;note\n", rows)).peerMicroseconds, microseconds)
        << rows;
  EXPECT_EQ(firstRow("m,n,k,peer_us\n1,16,16,\"0,125\"").peerMicroseconds, 0.125);
  EXPECT_EQ(firstRow("m,n,k,peer_us\n1,16,16,\"1,234\"").peerMicroseconds, 1234);
  EXPECT_EQ(firstRow("m,n,k,peer_us\n1,16,16,1.234").peerMicroseconds, 1.234);
  EXPECT_EQ(firstRow("m;n;k\n4.000;16;16").workload->m, 4000);
  EXPECT_EQ(firstRow("m;n;k\n4.000;4096.000;16").workload->m, 4);
}

TEST(Csv, RefusesANumberWithTwoReadings) {
  EXPECT_EQ(error("m;n;k;peer_us\n1;16;16;1.234"),
            "line 2: peer_us is '1.234', which can be read two ways; allowed: 1234 for thousands, "
            "or 1.2340 for a fraction");
  for (const char *csv : {"m\tn\tk\tpeer_us\n1\t16\t16\t1,234", "m;n;k\n4,000;16;16",
                          "m;n;k;peer_us\n1;1;1;1,234\n1;1;1;1,5\n1;1;1;1.5"})
    EXPECT_NE(error(csv).find("can be read two ways"), std::string::npos) << csv;
}

/// `digits` with `divider` between thousands, unless that is empty.
std::string divided(std::string digits, const std::string &divider) {
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3)
    digits.insert(at, divider);
  return digits;
}

TEST(Csv, ANumberIsReadRightlyBesideOneThatShowsTheMark) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    bool usesComma = random() % 2;
    char mark = usesComma ? ',' : '.', separator = ",;\t"[random() % 3];
    std::string divider = std::array{"", usesComma ? "." : ",", "\u202F"}[random() % 3];
    std::string m = concat(1 + random() % (1 << random() % 24));
    std::string whole = concat(random() % (1 << random() % 24));
    std::string fraction = concat(1000 + random() % 9000).substr(0, 1 + random() % 4);
    auto line = [&](const std::string &size, const std::string &time) {
      return concat('"', size, '"', separator, "16", separator, "16", separator, '"', time, "\"\n");
    };
    std::string csv = concat("m", separator, "n", separator, "k", separator, "peer_us\n") +
                      line(divided(m, divider), divided(whole, divider) + mark + fraction) +
                      line("1", concat(2, mark, 5));
    ASSERT_EQ(error(csv), "no error") << csv;
    EXPECT_EQ(firstRow(csv).workload->m, std::stoll(m)) << csv;
    EXPECT_EQ(firstRow(csv).peerMicroseconds, std::stod(whole + "." + fraction)) << csv;
  }
}

TEST(Csv, NamesTheLineOfAMalformedRow) {
  EXPECT_EQ(error("m,n,k\n1,2,3\n\n1,2.5,3\n"),
            "line 4: n is '2.5'; allowed: a whole number from 1 to 1073741824");
  EXPECT_EQ(error("m,n,k\n1.125,2,3\n"),
            "line 2: m is '1.125'; allowed: a whole number from 1 to 1073741824");
  EXPECT_EQ(error("m,n,k\n1,2\n"), "line 2: k is ''; allowed: a whole number from 1 to 1073741824");
  EXPECT_EQ(error("m,n,k,peer_us\n1,2,3,nan\n"),
            "line 2: peer_us is 'nan'; allowed: a number above 0, or nothing");
  EXPECT_EQ(error("m,n,k\n1,024,64,256\n"), "line 2: the cell '256' is surplus; allowed: 3 cells, "
                                            "as in the header. A cell that holds ',' needs quotes");
  EXPECT_EQ(error("m,n,k,note\n1,024,64,256\n"),
            "line 2: n is '024', which may be the end of 1,024; allowed: that number in quotes, or "
            "n without its leading zero");
  EXPECT_EQ(error("m,n,k,M\n1,2,3,4\n"),
            "line 2: m is both '1' and '4'; allowed: one column of that name");
  EXPECT_EQ(error("m,n,k\n\"1,2,3\n"), "line 2: a quoted cell is never closed");
  EXPECT_EQ(error("m;k\n"), "the first row names no column 'n'; m, n and k are required");
  EXPECT_EQ(error("\n"), "the file is empty; its first row must name the columns");
}

} // namespace
