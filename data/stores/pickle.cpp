// The plain arrays in a pickle, as NumPy and PyTorch write them.
//
// A pickle is a program for a small stack machine, which may call any Python function. This reader calls
// none: it knows what a few array constructors would return, and refuses every other name.
#include <cstring>
#include <deque>

#include "data/faults.h"
#include "data/parse.h"
#include "data/stores/store.h"

namespace fg {
namespace {

constexpr size_t kMaxPickleSteps = 3'000'000;
constexpr int kMaxPickleDepth = 16;

struct Value {
  enum Kind { other, integer, string, bytes, sequence, dictionary, global, dtype, storage, array };
  Kind kind = other;
  int64_t number = 0;
  Bytes content = {};
  std::vector<Value*> items = {};  // of a dictionary: key, value, key, value
  std::shared_ptr<Array> elements = {};

  const Value& as(Kind expected) const {
    if (kind != expected) throw InputError("the pickle is damaged, or holds more than plain arrays");
    return *this;
  }
  const Value& operator[](size_t i) const { return i < as(sequence).items.size() ? *items[i] : as(other); }
  std::string word() const { return std::string(content.view.substr(0, 1000)); }

  Shape shape() const {
    if (as(sequence).items.size() > kMaxRank) throw InputError("an array has more than ", kMaxRank, " axes");
    Shape sizes;
    for (const Value* size : items) sizes.push_back(size->as(integer).number);
    return sizes;
  }
};

// An instruction that pushes the bytes after it. Their count comes first, in `count_size` bytes.
struct Literal {
  uint8_t code;
  Value::Kind kind;
  int count_size;
};
constexpr Literal kLiterals[] = {{0x8c, Value::string, 1}, {'X', Value::string, 4}, {0x8d, Value::string, 8},
                                 {'C', Value::bytes, 1},   {'B', Value::bytes, 4},  {0x8e, Value::bytes, 8},
                                 {'U', Value::bytes, 1},   {'T', Value::bytes, 4},  {0x96, Value::bytes, 8}};

// PyTorch names the type of most tensors by their storage's class, and that of newer ones directly.
const ElementType* torch_type(const std::string& name) {
  static const std::map<std::string, std::string> types = {
      {"FloatStorage", "F32"}, {"DoubleStorage", "F64"}, {"HalfStorage", "F16"},  {"BFloat16Storage", "BF16"},
      {"LongStorage", "I64"},  {"IntStorage", "I32"},    {"ShortStorage", "I16"}, {"CharStorage", "I8"},
      {"ByteStorage", "U8"},   {"BoolStorage", "BOOL"},  {"uint16", "U16"},       {"uint32", "U32"},
      {"uint64", "U64"}};
  const auto type = name.starts_with("torch.") ? types.find(name.substr(6)) : types.end();
  return type == types.end() ? nullptr : element_type(type->second);
}

// The names that make arrays and dictionaries, and those whose results hold no array and are passed over.
constexpr const char* kConstructors =
    "collections.OrderedDict collections.defaultdict builtins.dict builtins.bytes _codecs.encode "
    "torch._utils._rebuild_tensor_v2 torch._utils._rebuild_tensor_v3 torch._utils._rebuild_parameter "
    "torch.storage._load_from_bytes torch.storage.UntypedStorage "
    "numpy.ndarray numpy.dtype numpy._reconstruct numpy._frombuffer";
constexpr const char* kPassedOver =
    "numpy.scalar torch.Size torch.device builtins.set builtins.frozenset builtins.list builtins.int "
    "builtins.float builtins.str builtins.range";

Value array_value(Array array) {
  return {.kind = Value::array, .elements = std::make_shared<Array>(std::move(array))};
}

class Unpickler {
 public:
  Unpickler(const Bytes& file, const std::function<Bytes(const std::string&)>& storage)
      : rest_(file), storage_(storage) {}

  Store arrays() {
    if (rest_.view.starts_with(kOldTorchMagic)) {
      throw InputError("it has the format of PyTorch before 1.6. Load it there and save it again.");
    }
    Store store;
    collect(load(), "", 0, store);
    if (rest_.view.starts_with('\x80')) {
      throw InputError(
          "it holds several pickles, one after another. Join their arrays, and save them as one.");
    }
    return store;
  }

 private:
  static constexpr std::string_view kOldTorchMagic = "\x80\x02\x8a\x0a\x6c\xfc";

  // Runs one pickle to its end. More may follow.
  const Value& load() {
    if (!rest_.view.starts_with('\x80')) {
      throw InputError("it is no pickle of protocol 2 or later. Save the arrays with numpy.save.");
    }
    take_bytes(2);  // the protocol
    for (uint8_t code = take<uint8_t>(); code != '.'; code = take<uint8_t>()) {
      if (++steps_ > kMaxPickleSteps) {
        throw InputError("the pickle has more than ", kMaxPickleSteps, " instructions");
      }
      run(code);
    }
    return *pop();
  }

  // In a plain pickle, a tensor's storage is a little file of its own: five pickles, of which the fourth
  // names the type, then a count and the elements.
  Value inner_storage(const Bytes& file) {
    if (is_inner_) throw InputError("the pickle is damaged: a storage holds a storage");
    Unpickler inner(file, storage_);
    inner.is_inner_ = true;
    inner.steps_ = steps_;
    for (int header = 0; header < 3; ++header) inner.load();
    const Value& type = inner.load()[1];
    inner.load();
    inner.take<int64_t>();
    steps_ = inner.steps_;
    return {Value::storage, 0, inner.rest_, {&values_.emplace_back(Value{Value::global, 0, type.content})}};
  }

  // The arguments are the storage, offset, shape and strides, two that we ignore, and perhaps the type.
  Value tensor(const Value& arguments, bool names_its_type) const {
    const Value& storage = arguments[0];
    const bool is_inner = storage.kind == Value::storage;  // or else ("storage", type, id, device, count)
    const std::string type_name = names_its_type ? arguments[6].word()
                                  : is_inner     ? storage.items[0]->word()
                                                 : storage[1].word();
    const ElementType* type = torch_type(type_name);
    if (type == nullptr || (!is_inner && !storage_)) throw InputError("the pickle is damaged at a tensor");
    const Bytes elements = is_inner ? storage.content : storage_(storage[2].word());
    return array_value({elements, *type, arguments[2].shape(), arguments[3].shape(),
                        arguments[1].as(Value::integer).number});
  }

  void run(uint8_t code) {
    if (const Literal* literal = std::ranges::find(kLiterals, code, &Literal::code);
        literal != std::end(kLiterals)) {
      return push({literal->kind, 0, take_bytes(take<uint64_t>(literal->count_size))});
    }
    switch (code) {
      case 0x95:
        return void(take_bytes(8));  // FRAME
      case '(':
        return marks_.push_back(stack_.size());
      case 'q':
        return void(memo_[take<uint8_t>()] = top());
      case 'r':
        return void(memo_[take<uint32_t>()] = top());
      case 0x94:
        return void(memo_.emplace(memo_.size(), top()));
      case 'h':
        return recall(take<uint8_t>());
      case 'j':
        return recall(take<uint32_t>());

      case 'N':
      case 0x8f:  // a set
        return push({});
      case 'G':
        return push({Value::other, 0, take_bytes(8)});  // a float
      case 0x88:
      case 0x89:
        return push({Value::integer, code == 0x88});
      case 'K':
        return push({Value::integer, take<uint8_t>()});
      case 'M':
        return push({Value::integer, take<uint16_t>()});
      case 'J':
        return push({Value::integer, take<int32_t>()});
      case 0x8a:
        return push_long(take_bytes(take<uint8_t>()).view);

      case '}':
        return push({Value::dictionary});
      case ']':
      case ')':
        return push({Value::sequence});
      case 0x90:  // the members of a set
        return void(pop_to_mark());
      case 't':
      case 0x91:  // a frozen set
        return push({Value::sequence, 0, {}, pop_to_mark()});
      case 0x85:
      case 0x86:
      case 0x87:
        return push({Value::sequence, 0, {}, pop_many(code - 0x84)});
      case 'a':
        return append(pop_many(1));
      case 's':
        return append(pop_many(2));
      case 'e':
      case 'u':
        return append(pop_to_mark());

      case 'c': {
        const std::string module = take_line();
        return push_global(module, take_line());
      }
      case 0x93: {
        const std::vector<Value*> parts = pop_many(2);
        return push_global(parts[0]->word(), parts[1]->word());
      }
      case 'Q':
        return void(top());  // a PyTorch storage stays the tuple that names it
      case 'R':
      case 0x81: {
        const std::vector<Value*> parts = pop_many(2);
        return push(result_of(parts[0]->as(Value::global).word(), *parts[1]));
      }
      case 'b': {
        const Value& state = *pop();
        return build(*top(), state);
      }
      default:
        throw InputError("the pickle is damaged, or holds more than plain arrays and dictionaries (opcode ",
                         int{code}, ")");
    }
  }

  void push_global(std::string module, const std::string& name) {
    const std::string shown = module + '.' + name;
    if (module.starts_with("numpy.core.") || module.starts_with("numpy._core.")) module = "numpy";
    if (module == "__builtin__") module = "builtins";  // its name in protocol 2
    const auto full = std::make_shared<std::string>(module + '.' + name);
    if (!is_one_of(*full, kConstructors) && !is_one_of(*full, kPassedOver) && torch_type(*full) == nullptr) {
      throw InputError("the pickle asks to run ", in_quotes(shown),
                       ", and foregrad reads only plain arrays and dictionaries. Save those alone, for "
                       "example with numpy.save.");
    }
    push({Value::global, 0, {*full, full}});
  }

  Value result_of(const std::string& function, const Value& arguments) {
    if (function == "collections.OrderedDict" && arguments.as(Value::sequence).items.empty()) {
      return {Value::dictionary};
    }
    if (function == "collections.defaultdict") return {Value::dictionary};
    if (function == "builtins.bytes" && arguments.as(Value::sequence).items.empty()) return {Value::bytes};
    if (is_one_of(function, kPassedOver)) return {};
    if (function == "numpy._reconstruct") return {Value::array};  // `build` fills it
    if (function == "numpy.dtype") return {Value::dtype, '<', arguments[0].content};
    if (function == "numpy._frombuffer") {
      return array_of_numpy(arguments[0], arguments[1], arguments[2], arguments[3].word() == "F");
    }
    if (function == "_codecs.encode") return from_latin1(arguments[0].as(Value::string).content.view);
    if (function == "torch.storage._load_from_bytes") {
      return inner_storage(arguments[0].as(Value::bytes).content);
    }
    if (function == "torch._utils._rebuild_parameter") return arguments[0].as(Value::array);
    if (function.starts_with("torch._utils._rebuild_tensor")) {
      return tensor(arguments, function.ends_with("v3"));
    }
    throw InputError("the pickle is damaged at ", function);
  }

  // A dtype's `number` is the letter of its byte order.
  static void build(Value& target, const Value& state) {
    if (target.kind == Value::dtype) target.number = static_cast<unsigned char>(state[1].word()[0]);
    if (target.kind == Value::array) {
      target = array_of_numpy(state[4], state[2], state[1], state[3].number != 0);
    }
  }

  static Value array_of_numpy(const Value& data, const Value& dtype, const Value& shape, bool column_major) {
    const std::string type = static_cast<char>(dtype.as(Value::dtype).number) + dtype.word();
    return array_value(numpy_array(data.content, type, shape.shape(), column_major));
  }

  // Protocol 2 has no bytes, so Python 3 writes them as text. This one case is copied into memory.
  Value from_latin1(std::string_view utf8) {
    copied_ += utf8.size();
    if (copied_ > (size_t{256} << 20)) {
      throw InputError(
          "a pickle of protocol 2 cannot be mapped, and this one is over 256 MiB. Save it with protocol=4.");
    }
    const auto bytes = std::make_shared<std::string>();
    for (size_t i = 0; i < utf8.size(); ++i) {
      int letter = static_cast<uint8_t>(utf8[i]);
      if (letter >= 128 && i + 1 < utf8.size()) letter = letter << 6 | (utf8[++i] & 63);  // of two bytes
      *bytes += static_cast<char>(letter);
    }
    return {Value::bytes, 0, {*bytes, bytes}};
  }

  void collect(const Value& value, const std::string& name, int depth, Store& store) {
    if (depth > kMaxPickleDepth || ++visits_ > kMaxPickleSteps) {
      throw InputError("the pickle is nested more than ", kMaxPickleDepth, " deep, or repeats itself");
    }
    const bool lists_arrays =
        value.kind == Value::sequence && !value.items.empty() && value.items[0]->elements;
    if (value.elements || lists_arrays) name_bytes_ += name.size() + 256;
    if (name_bytes_ > (size_t{256} << 20)) throw InputError("the pickle has too many arrays");
    if (value.elements) store.insert_or_assign(name, *value.elements);
    if (lists_arrays) {
      const Shape shape{std::ssize(value.items), value.items[0]->elements->shape().numel()};
      const char* reason =
          "it is a list of arrays. Make it one with numpy.stack, or name them in a dictionary.";
      store.insert_or_assign(name, Array::unreadable(shape, reason));
    }
    for (size_t i = 0; value.kind == Value::dictionary && i + 1 < value.items.size(); i += 2) {
      const Value& key = *value.items[i];
      const std::string word = key.kind == Value::integer ? text(key.number) : key.word();
      collect(*value.items[i + 1], depth > 0 ? text(name, '/', word) : word, depth + 1, store);
    }
  }

  Bytes take_bytes(uint64_t count) {
    if (count > rest_.view.size()) throw InputError("the file is truncated. Copy or make it again.");
    Bytes taken{rest_.view.substr(0, count), rest_.owner};
    rest_.view.remove_prefix(count);
    return taken;
  }
  template <class T>
  T take(size_t size = sizeof(T)) {
    T number = 0;
    std::memcpy(&number, take_bytes(size).view.data(), size);
    return number;
  }
  std::string take_line() {
    std::string line(take_bytes(rest_.view.substr(0, 1000).find('\n')).view);
    take_bytes(1);
    return line;
  }

  void push(Value value) { stack_.push_back(&values_.emplace_back(std::move(value))); }
  void push_long(std::string_view digits) {
    int64_t number = !digits.empty() && static_cast<uint8_t>(digits.back()) >= 128 ? -1 : 0;
    if (digits.size() <= 8) std::memcpy(&number, digits.data(), digits.size());
    push({digits.size() <= 8 ? Value::integer : Value::other, number});
  }
  void recall(size_t index) {
    if (!memo_.contains(index)) {
      throw InputError("the pickle is damaged: it recalls a value that it never stored");
    }
    stack_.push_back(memo_[index]);
  }
  std::vector<Value*> pop_many(size_t count) {
    if (count > stack_.size()) throw InputError("the pickle is damaged: its stack runs out");
    std::vector<Value*> taken(stack_.end() - static_cast<int64_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return taken;
  }
  std::vector<Value*> pop_to_mark() {
    std::vector<Value*> taken = pop_many(marks_.empty() ? SIZE_MAX : stack_.size() - marks_.back());
    marks_.pop_back();
    return taken;
  }
  Value* pop() { return pop_many(1)[0]; }
  Value* top() { return stack_.emplace_back(pop()); }
  void append(const std::vector<Value*>& items) {
    top()->items.insert(top()->items.end(), items.begin(), items.end());
  }

  Bytes rest_;
  const std::function<Bytes(const std::string&)>& storage_;
  std::deque<Value> values_;  // owns them all, since they may point at each other in a ring
  std::vector<Value*> stack_;
  std::vector<size_t> marks_;
  std::map<size_t, Value*> memo_;
  bool is_inner_ = false;
  size_t steps_ = 0, visits_ = 0, copied_ = 0, name_bytes_ = 0;
};

}  // namespace

Store parse_pickle(const Bytes& file, const std::function<Bytes(const std::string&)>& storage) {
  return Unpickler(file, storage).arrays();
}

}  // namespace fg
