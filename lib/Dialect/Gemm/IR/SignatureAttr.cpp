// The syntax of #gemm.signature.
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"

#include "mlir/IR/DialectImplementation.h"

using namespace mlir;

llvm::hash_code tilegemm::hash_value(const Signature &signature) {
  llvm::hash_code hash = llvm::hash_value(signature.grid.size());
  for (const TensorSpec &tensor : signature.tensors)
    hash = llvm::hash_combine(hash, tensor.name, tensor.type, tensor.axes.size());
  return hash;
}

namespace tilegemm::gemm {
namespace {

class SignatureParser {
public:
  explicit SignatureParser(AsmParser &parser) : parser(parser) {}

  ParseResult parse() {
    if (parser.parseLess())
      return failure();
    while (failed(parser.parseOptionalKeyword("grid")))
      if (parseTensor() || expectMore())
        return failure();
    return failure(parseAxes(signature.grid) || parseOption("per_unit", workgroupsPerUnit) ||
                   parser.parseGreater());
  }

  Signature signature;
  int workgroupsPerUnit = 0;

private:
  ParseResult expectMore() {
    if (succeeded(parser.parseOptionalComma()))
      return success();
    return parser.emitError(parser.getCurrentLocation(),
                            "expected ',' and then another tensor or the grid");
  }

  template <typename Enum>
  ParseResult parseNamed(std::string_view what, Enum &value) {
    const SMLoc location = parser.getCurrentLocation();
    StringRef text;
    if (parser.parseKeyword(&text))
      return failure();
    const Result<Enum> named = parseName<Enum>(text, what);
    if (!named)
      return parser.emitError(location, named.error().message);
    value = *named;
    return success();
  }

  ParseResult parsePositive(int &value) {
    const SMLoc location = parser.getCurrentLocation();
    if (parser.parseInteger(value))
      return failure();
    if (value < 1)
      return parser.emitError(location) << "the number is " << value << "; allowed: 1 or more";
    return success();
  }

  ParseResult parseOption(StringRef keyword, int &value) {
    return failure(succeeded(parser.parseOptionalKeyword(keyword)) && parsePositive(value));
  }

  ParseResult parseAxis(Axis &axis) {
    if (failed(parser.parseOptionalKeywordOrString(&axis.size)))
      return parser.parseInteger(axis.extra);
    if (!signature.size(axis.size))
      signature.sizes.push_back({axis.size, axis.size});
    return failure((succeeded(parser.parseOptionalSlash()) && parsePositive(axis.block)) ||
                   (succeeded(parser.parseOptionalPlus()) && parser.parseInteger(axis.extra)));
  }

  ParseResult parseAxes(std::vector<Axis> &axes) {
    return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                          [&] { return parseAxis(axes.emplace_back()); });
  }

  ParseResult parseTensor() {
    TensorSpec &tensor = signature.tensors.emplace_back();
    return failure(parseNamed("the access", tensor.access) ||
                   parser.parseKeywordOrString(&tensor.name) || parser.parseColon() ||
                   parseNamed("the type of " + tensor.name, tensor.type) ||
                   parseAxes(tensor.axes) || parseOption("align", tensor.alignment));
  }

  AsmParser &parser;
};

void printAxis(AsmPrinter &printer, const Axis &axis) {
  if (axis.size.empty()) {
    printer << axis.extra;
    return;
  }
  printer.printKeywordOrString(axis.size);
  if (axis.block != 1)
    printer << " / " << axis.block;
  if (axis.extra != 0)
    printer << " + " << axis.extra;
}

void printAxes(AsmPrinter &printer, const std::vector<Axis> &axes) {
  printer << "[";
  llvm::interleaveComma(axes, printer, [&](const Axis &axis) { printAxis(printer, axis); });
  printer << "]";
}

} // namespace

Attribute SignatureAttr::parse(AsmParser &parser, Type) {
  const SMLoc location = parser.getCurrentLocation();
  SignatureParser reader(parser);
  if (reader.parse())
    return {};
  return parser.getChecked<SignatureAttr>(location, parser.getContext(), reader.signature,
                                          reader.workgroupsPerUnit);
}

void SignatureAttr::print(AsmPrinter &printer) const {
  printer << "<";
  for (const TensorSpec &tensor : getValue().tensors) {
    printer << nameOf(tensor.access) << " ";
    printer.printKeywordOrString(tensor.name);
    printer << " : " << nameOf(tensor.type);
    printAxes(printer, tensor.axes);
    if (tensor.alignment != 0)
      printer << " align " << tensor.alignment;
    printer << ", ";
  }
  printer << "grid ";
  printAxes(printer, getValue().grid);
  if (getWorkgroupsPerUnit() != 0)
    printer << " per_unit " << getWorkgroupsPerUnit();
  printer << ">";
}

} // namespace tilegemm::gemm
