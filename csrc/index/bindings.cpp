// The rgfast._index module. rgfast/_index.pyi has its signatures; rgfast/index validates arguments.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cerrno>
#include <system_error>

#include "search/batch.h"
#include "search/exact_match.h"
#include "search/removal.h"
#include "snapshot.h"
#include "text/folding.h"
#include "text/json_line_parser.h"
#include "writing/builder.h"
#include "writing/rewrite.h"
#include "writing/row_linker.h"

namespace py = pybind11;

namespace rgfast {
namespace {

using IdArray = py::array_t<int64_t, py::array::c_style>;

IdArray to_array(const std::vector<int64_t>& values) {
  return IdArray(values.size(), values.data());
}

// UTF-8 views of Python strings, valid without the GIL for the lifetime of this object.
class Utf8Views {
 public:
  // `text` is a str, or bytes that hold tokens. Its owner must outlive the view.
  std::string_view get_view(py::handle text) {
    Py_ssize_t size;
    if (PyUnicode_Check(text.ptr())) {
      if (const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size))
        return {bytes, size_t(size)};
      PyErr_Clear();  // unpaired surrogate, which the word splitter treats as a separator
      text = encoded_.emplace_back(text.attr("encode")("utf-8", "surrogatepass"));
    }
    char* bytes;
    if (PyBytes_AsStringAndSize(text.ptr(), &bytes, &size) != 0) throw py::error_already_set();
    return {bytes, size_t(size)};
  }

  // `row` is (utterance, response, dialogue, metadata, curated, text or encoded tokens to index).
  std::pair<Record, std::string_view> parse_row(py::handle row) {
    const auto fields = row.cast<py::tuple>();
    return {{get_view(fields[0]), get_view(fields[1]), get_view(fields[2]), get_view(fields[3]),
             fields[4].cast<bool>()},
            get_view(fields[5])};
  }

  std::optional<std::string_view> get_optional_view(py::handle text) {
    return text.is_none() ? std::nullopt : std::optional(get_view(text));
  }

 private:
  std::vector<py::object> encoded_;
};

py::str to_str(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogatepass");
  if (!decoded) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(decoded);
}

// Runs Python's signal handlers, and calls `progress` if it is set. `progress` must outlive it.
Heartbeat make_python_heartbeat(py::handle progress = {}) {
  return Heartbeat([progress](size_t done) {
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (progress && !progress.is_none()) progress(done);
  });
}

// Runs `fill` without the GIL, and returns its ids and scores.
template <class Fill>
py::tuple run_batch(size_t rows, size_t k, Band band, size_t threads, py::handle progress,
                    Fill fill) {
  if (k == 0) throw std::invalid_argument("k must be at least 1");
  IdArray ids({rows, k});
  py::array_t<double> scores({rows, k});
  Batch batch{
      k, band, threads, make_python_heartbeat(progress), ids.mutable_data(), scores.mutable_data()};
  {
    const py::gil_scoped_release released;
    fill(std::move(batch));
  }
  return py::make_tuple(ids, scores);
}

// Faster than pybind11's own conversion of None to a null pointer.
const IdFilter* get_filter(py::handle filter) {
  return filter.is_none() ? nullptr : filter.cast<const IdFilter*>();
}

py::object search_texts(const Snapshot& snapshot, const py::tuple& queries, size_t k, double low,
                        double high, size_t threads, py::handle filter, bool require_str) {
  Utf8Views texts;
  std::vector<QueryText> views;
  views.reserve(queries.size());
  for (const py::handle query : queries) {
    if (require_str && !PyUnicode_Check(query.ptr())) return py::none();
    views.push_back({texts.get_view(query)});
  }
  const IdFilter* id_filter = get_filter(filter);
  return run_batch(views.size(), k, {low, high}, threads, {},
                   [&](Batch batch) { search(snapshot, views, id_filter, std::move(batch)); });
}

py::tuple retrieve(const Snapshot& snapshot, py::handle utterance, py::handle previous_turn,
                   size_t k, double low, double high, py::handle filter) {
  Utf8Views texts;
  const QueryText query{texts.get_view(utterance), texts.get_optional_view(previous_turn)};
  const IdFilter* id_filter = get_filter(filter);
  return run_batch(1, k, {low, high}, 1, {}, [&](Batch batch) {
    search(snapshot, {&query, 1}, id_filter, std::move(batch));
  });
}

py::tuple search_all_neighbours(const Snapshot& snapshot, bool use_history, size_t k, double low,
                                double high, size_t threads, const py::object& progress) {
  return run_batch(snapshot.id_count(), k, {low, high}, threads, progress, [&](Batch batch) {
    find_all_neighbours(snapshot, use_history, std::move(batch));
  });
}

// Each item is (row, previous turn or None).
py::tuple search_neighbours(const Snapshot& snapshot, const py::tuple& items, size_t k, double low,
                            double high, size_t threads, const py::object& progress) {
  Utf8Views texts;
  std::vector<Record> pairs;
  std::vector<QueryText> queries;
  for (const py::handle item : items) {
    const auto fields = item.cast<py::tuple>();
    const auto [record, utterance] = texts.parse_row(fields[0]);
    pairs.push_back(record);
    queries.push_back({utterance, texts.get_optional_view(fields[1])});
  }
  return run_batch(pairs.size(), k, {low, high}, threads, progress, [&](Batch batch) {
    find_neighbours(snapshot, pairs, queries, std::move(batch));
  });
}

std::optional<uint32_t> find_exact_text(const Snapshot& snapshot, py::handle query,
                                        py::handle filter) {
  Utf8Views texts;
  return find_exact(snapshot, texts.get_view(query), get_filter(filter), make_python_heartbeat());
}

IdArray count_sets_with_words(const Snapshot& snapshot, const py::tuple& words) {
  Utf8Views texts;
  std::vector<int64_t> counts;
  for (const py::handle text : words) {
    const Word word = make_word(texts.get_view(text));
    int64_t& count = counts.emplace_back();
    for (const auto& segment : snapshot.segments()) {
      count += segment->get_set_index(kUtteranceSets)->count_sets_with(word);
    }
  }
  return to_array(counts);
}

void add_row(Builder& builder, py::handle row, uint32_t last_turn) {
  Utf8Views texts;
  const auto [record, words] = texts.parse_row(row);
  builder.add(record, words, last_turn);
}

uint32_t append_turns(Builder& builder, py::handle dialogue, uint32_t last_turn,
                      const py::tuple& turns) {
  Utf8Views texts;
  const std::string_view dialogue_id = texts.get_view(dialogue);
  for (const py::handle turn : turns) {
    last_turn = builder.turns().append(dialogue_id, last_turn, texts.get_view(turn));
  }
  return last_turn;
}

// Adds the rows of one JSON Lines file, each with the history that the earlier rows give it.
class JsonLinesLoader {
 public:
  JsonLinesLoader(Builder& builder, size_t max_open_dialogues)
      : builder_(builder), linker_(builder.turns(), max_open_dialogues) {}

  // Calls `add_rejected_line(line_index, line)` for each line that the parser rejects.
  void add_lines(std::string_view lines, const py::function& add_rejected_line) {
    for (size_t line_index = 0; !lines.empty(); ++line_index) {
      const std::string_view line = lines.substr(0, lines.find('\n'));
      lines.remove_prefix(std::min(lines.size(), line.size() + 1));
      if (const std::optional<Record> record = parser_.parse(line)) {
        builder_.add(*record, record->utterance, linker_.link_row(*record, std::nullopt));
      } else {
        add_rejected_line(line_index, py::bytes(line));
      }
    }
  }

  void add_row(py::handle row, std::optional<uint32_t> explicit_last_turn) {
    Utf8Views texts;
    const auto [record, words] = texts.parse_row(row);
    builder_.add(record, words, linker_.link_row(record, explicit_last_turn));
  }

 private:
  Builder& builder_;
  RowLinker linker_;
  JsonLineParser parser_;
};

py::list split_words(const py::str& text) {
  Utf8Views texts;
  WordSplitter splitter;
  py::list result;
  for (const Word& word : splitter.split(texts.get_view(text))) result.append(to_str(word.text));
  return result;
}

py::object get_record_fields(const Snapshot& snapshot, int64_t id) {
  const std::optional<Record> record = snapshot.get_record(id);
  if (!record) return py::none();
  return py::make_tuple(to_str(record->utterance), to_str(record->response),
                        to_str(record->dialogue), to_str(record->metadata), record->curated);
}

// Returns (whether the history starts with that of `base_id`, the turns after that prefix).
py::tuple get_history(const Snapshot& snapshot, uint32_t id, std::optional<uint32_t> base_id) {
  const auto [segment, local_id] = snapshot.locate_pair(id);
  uint32_t base_turn = kNoTurn;
  if (base_id && *base_id - segment.first_id() < segment.id_count()) {
    base_turn = segment.get_last_turn(*base_id - segment.first_id());
  }
  std::vector<std::string_view> texts;  // newest first
  uint32_t turn_id = segment.get_last_turn(local_id);
  for (; turn_id != base_turn && segment.is_history_turn(turn_id);
       turn_id = segment.get_parent_turn(turn_id)) {
    texts.push_back(segment.get_turn(turn_id).text());
  }
  py::tuple turns(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) turns[i] = to_str(texts[texts.size() - 1 - i]);
  return py::make_tuple(base_turn != kNoTurn && turn_id == base_turn, turns);
}

IdArray get_present_ids(const Snapshot& snapshot) {
  std::vector<int64_t> ids;
  Heartbeat heartbeat = make_python_heartbeat();
  snapshot.for_each_record(heartbeat, [&](uint32_t id, const Record&) { ids.push_back(id); });
  return to_array(ids);
}

// Identifies the content: the headers, the checksum of every block, and the removed ids.
py::bytes compute_content_key(const Snapshot& snapshot) {
  std::string key;
  for (const auto& segment : snapshot.segments()) {
    key.append(as_byte_view(&segment->file().header())).append(segment->file().checksums());
  }
  for (uint32_t id = 0; id < snapshot.removed().size(); ++id) {
    if (snapshot.removed()[id]) key.append(as_byte_view(&id));
  }
  return key;
}

void translate_system_error(std::exception_ptr exception) {
  try {
    if (exception) std::rethrow_exception(exception);
  } catch (const std::system_error& error) {
    errno = error.code().value();
    PyErr_SetFromErrno(PyExc_OSError);
  }
}

}  // namespace

PYBIND11_MODULE(_index, module) {
  using WithoutGil = py::call_guard<py::gil_scoped_release>;
  py::register_local_exception<DamagedIndex>(module, "DamagedIndexError", PyExc_ValueError);
  py::register_local_exception_translator(translate_system_error);
  module.attr("UNICODE_VERSION") = get_unicode_version();
  module.def("words", split_words);

  py::class_<Builder>(module, "Builder")
      .def(py::init([](int descriptor, bool durable, uint32_t first_id) {
        return std::make_unique<Builder>(Destination{descriptor, durable}, first_id,
                                         make_python_heartbeat());
      }))
      .def("add", add_row)
      .def("append_turns", append_turns)
      .def("finish", &Builder::finish, WithoutGil())
      .def_property_readonly("id_count", &Builder::id_count);

  py::class_<JsonLinesLoader>(module, "JsonLinesLoader")
      .def(py::init<Builder&, size_t>(), py::keep_alive<1, 2>())
      .def("add_lines", &JsonLinesLoader::add_lines)
      .def("add_row", &JsonLinesLoader::add_row);

  py::class_<IdFilter>(module, "IdFilter");

  py::class_<RemovalPlan>(module, "RemovalPlan")
      .def_property_readonly("removed_ids",
                             [](const RemovalPlan& self) { return self.removed_ids; })
      .def_property_readonly("edited_ids", [](const RemovalPlan& self) { return self.edited_ids; });

  py::class_<Snapshot>(module, "Snapshot")
      .def(py::init([](int descriptor, const py::str& name) {
        return Snapshot(
            std::make_shared<Segment>(descriptor, std::string(Utf8Views().get_view(name))));
      }))
      .def("with_segment",
           [](const Snapshot& self, int descriptor) {
             return self.with_segment(
                 std::make_shared<Segment>(descriptor, "the index's temporary file"));
           })
      .def("without_ids", [](const Snapshot& self,
                             const std::vector<int64_t>& ids) { return self.without_ids(ids); })
      .def(
          "write",
          [](const Snapshot& self, int descriptor, bool durable, size_t first_segment,
             size_t threads, const RemovalPlan* removal, bool renumber) {
            rewrite_segments(self, {descriptor, durable},
                             {first_segment, threads, removal, renumber}, make_python_heartbeat());
          },
          WithoutGil())
      .def(
          "create_filter",
          [](const Snapshot& self, const std::vector<IdFilter::Condition>& conditions) {
            return IdFilter(self, conditions, make_python_heartbeat());
          },
          WithoutGil())
      .def(
          "plan_removal",
          [](const Snapshot& self, std::vector<int64_t> ids, std::optional<std::string> dialogue,
             std::optional<std::string> containing) {
            return plan_removal(self, {std::move(ids), dialogue, containing},
                                make_python_heartbeat());
          },
          WithoutGil())
      .def(
          "find_duplicate_ids",
          [](const Snapshot& self) { return find_duplicate_ids(self, make_python_heartbeat()); },
          WithoutGil())
      .def("search", search_texts)
      .def("retrieve", retrieve)
      .def("find_neighbours", search_neighbours)
      .def("find_all_neighbours", search_all_neighbours)
      .def("find_exact", find_exact_text)
      .def("count_sets_with_words", count_sets_with_words)
      .def("find_segment_index", &Snapshot::find_segment_index)
      .def("get_record", get_record_fields)
      .def("get_history", get_history)
      .def("get_ids", get_present_ids)
      .def("compute_content_key", compute_content_key)
      .def("get_segment_sizes",
           [](const Snapshot& self) {
             std::vector<uint32_t> sizes;
             for (const auto& segment : self.segments()) sizes.push_back(segment->id_count());
             return sizes;
           })
      .def_property_readonly(
          "settings", [](const Snapshot& self) { return to_str(self.segments()[0]->settings()); })
      .def_property_readonly("id_count", &Snapshot::id_count)
      .def_property_readonly("has_history", &Snapshot::has_history)
      .def_property_readonly("pair_count", &Snapshot::pair_count);
}

}  // namespace rgfast
