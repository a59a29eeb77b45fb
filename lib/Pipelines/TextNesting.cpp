// Text nests in three ways: by brackets, by an alias that uses another, and by the operators of an
// affine expression, each of which holds the expression before it.
#include "tilegemm/Pipelines/Nesting.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace llvm;

namespace tilegemm {
namespace {

bool isInWord(char letter) { return isAlnum(letter) || StringRef("_$.").contains(letter); }
bool isInName(char letter) { return isInWord(letter) || letter == '-'; }

/// Whether the token, outside all brackets, ends the definition of an alias.
bool startsOp(StringRef token) {
  return token == "module" || token.front() == '%' ||
         (token.contains('.') && !isDigit(token.front()));
}

class Scanner {
public:
  explicit Scanner(StringRef text) : rest(text), deepestPlace(text.data()) {
    for (rest = rest.ltrim(); !rest.empty(); rest = rest.ltrim())
      visit(nextToken());
  }

  int64_t deepest() const { return deepestDepth; }
  const char *place() const { return deepestPlace; }

private:
  struct Bracket {
    char opener;
    int64_t depthInside;
  };

  size_t stringLength() const {
    size_t length = 1;
    while (length < rest.size() && rest[length] != '"' && rest[length] != '\n')
      length += rest[length] == '\\' ? 2 : 1;
    return length + 1;
  }

  size_t tokenLength() const {
    if (rest.starts_with("//"))
      return rest.find_first_of("\r\n");
    if (rest.starts_with("->") || rest.starts_with("<=") || rest.starts_with(">="))
      return 2;
    if (rest.front() == '"')
      return stringLength();
    if (StringRef("#!%^").contains(rest.front()))
      return rest.find_if_not(isInName, 1);
    return isInWord(rest.front()) ? rest.find_if_not(isInWord) : 1;
  }

  StringRef nextToken() {
    const StringRef token = rest.take_front(tokenLength());
    rest = rest.substr(token.size());
    return token;
  }

  void visit(StringRef token) {
    if (is_contained({"(", "[", "{", "<"}, token)) {
      open.push_back({token.front(), ++depth});
      reach(depth);
    } else if (is_contained({")", "]", "}", ">"}, token)) {
      close(token.front());
    } else if (is_contained({"+", "-", "*", "floordiv", "ceildiv", "mod"}, token)) {
      reach(++depth);
    } else if (is_contained({",", ":", "="}, token)) {
      depth = open.empty() ? 0 : open.back().depthInside;
    } else if (token.front() == '#' || token.front() == '!') {
      visitAlias(token);
    } else if (open.empty() && startsOp(token)) {
      defined = nullptr;
    }
  }

  /// `<` and `>` may also stand alone.
  void close(char closer) {
    while (closer != '>' && !open.empty() && open.back().opener == '<')
      open.pop_back();
    if (!open.empty() && (closer == '>') == (open.back().opener == '<'))
      depth = open.pop_back_val().depthInside - 1;
  }

  void visitAlias(StringRef name) {
    if (open.empty() && rest.ltrim().starts_with("="))
      defined = &aliases[name];
    else
      reach(depth + aliases.lookup(name));
  }

  void reach(int64_t reached) {
    if (defined)
      *defined = std::max(*defined, reached);
    if (reached > kMaxNesting && deepestDepth <= kMaxNesting)
      deepestPlace = rest.data();
    deepestDepth = std::max(deepestDepth, reached);
  }

  StringRef rest;
  SmallVector<Bracket> open;
  int64_t depth = 0;
  /// The depth of each alias's value, and of the one whose definition this is.
  StringMap<int64_t> aliases;
  int64_t *defined = nullptr;
  int64_t deepestDepth = 0;
  const char *deepestPlace; ///< Where the limit was first passed.
};

} // namespace

Result<> verifyTextNesting(MemoryBufferRef text) {
  const Scanner scanner(text.getBuffer());
  if (scanner.deepest() <= kMaxNesting)
    return {};
  const size_t line = std::count(text.getBufferStart(), scanner.place(), '\n') + 1;
  return fail("the MLIR is nested ", scanner.deepest(), " deep, from line ", line, " of ",
              text.getBufferIdentifier().str(), "; allowed: at most ", kMaxNesting);
}

} // namespace tilegemm
