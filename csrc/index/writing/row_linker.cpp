#include "writing/row_linker.h"

#include <utility>

#include "text/folding.h"

namespace rgfast {

std::string_view RowLinker::Dialogue::get_utterance(const Row& row) const {
  return {text.data() + row.utterance_offset, text.data() + row.response_offset};
}

std::string_view RowLinker::Dialogue::get_response(const Row& row) const {
  return {text.data() + row.response_offset, text.data() + row.end_offset};
}

const RowLinker::Row* RowLinker::Dialogue::find_row_by_response(std::string_view response) {
  for (; indexed_row_count < rows.size(); ++indexed_row_count) {
    row_indices_by_response[std::string(get_response(rows[indexed_row_count]))] = indexed_row_count;
  }
  const auto match = row_indices_by_response.find(std::string(response));
  return match == row_indices_by_response.end() ? nullptr : &rows[match->second];
}

uint32_t RowLinker::link_row(const Record& record, std::optional<uint32_t> explicit_last_turn) {
  if (record.dialogue.empty()) return explicit_last_turn.value_or(kNoTurn);
  Dialogue& dialogue = open_dialogue(record.dialogue);
  // The rules also run for an explicit history, because they update the dialogue's flags.
  const auto parent = dialogue.rows.empty() ? Parent{} : apply_rules(dialogue, record.utterance);
  const uint32_t last_turn =
      explicit_last_turn ? *explicit_last_turn : build_history(dialogue, parent);
  const size_t offset = dialogue.text.size();
  dialogue.text.append(record.utterance).append(record.response);
  dialogue.rows.push_back(
      {offset, offset + record.utterance.size(), dialogue.text.size(), last_turn});
  return last_turn;
}

RowLinker::Dialogue& RowLinker::open_dialogue(std::string_view id) {
  if (!dialogues_.empty() && dialogues_.front().id == id) return dialogues_.front();
  if (const auto match = dialogues_by_id_.find(id); match != dialogues_by_id_.end()) {
    dialogues_.splice(dialogues_.begin(), dialogues_, match->second);
    return dialogues_.front();
  }
  if (dialogues_.size() < max_open_dialogues_) {
    Dialogue& dialogue = dialogues_.emplace_front();
    dialogues_by_id_.emplace(dialogue.id = id, dialogues_.begin());
    return dialogue;
  }

  // Evicts the least recent dialogue and reuses its nodes and buffers, so nothing is allocated.
  Dialogue& dialogue = dialogues_.back();
  auto map_node = dialogues_by_id_.extract(dialogue.id);
  dialogues_.splice(dialogues_.begin(), dialogues_, map_node.mapped());
  map_node.key() = dialogue.id = id;
  dialogues_by_id_.insert(std::move(map_node));
  dialogue.text.clear();
  dialogue.rows.clear();
  if (std::exchange(dialogue.indexed_row_count, 0) != 0) dialogue.row_indices_by_response = {};
  dialogue.is_tree = dialogue.is_chained = false;
  return dialogue;
}

RowLinker::Parent RowLinker::apply_rules(Dialogue& dialogue, std::string_view utterance) {
  const Row &first = dialogue.rows.front(), &last = dialogue.rows.back();
  const bool was_chained = std::exchange(dialogue.is_chained, false);
  const Row* answered_row = utterance == dialogue.get_response(last) ? &last : nullptr;
  if (utterance == dialogue.get_utterance(last)) {  // rule 1
    dialogue.is_tree = true;
    return {&last, 0};
  }
  if (!answered_row && utterance == dialogue.get_utterance(first)) {  // rule 3
    dialogue.is_tree = true;
    return {&first, 0};
  }
  if (!answered_row && dialogue.is_tree) answered_row = dialogue.find_row_by_response(utterance);
  if (answered_row) {  // rules 2 and 4
    dialogue.is_tree = dialogue.is_chained = true;
    return {answered_row, 1};
  }
  return was_chained ? Parent{} : Parent{&last, 2};  // rules 5 and 6
}

uint32_t RowLinker::build_history(const Dialogue& dialogue, Parent parent) {
  if (!parent.row) return kNoTurn;
  uint32_t last_turn = parent.row->last_turn;
  const std::array texts{dialogue.get_utterance(*parent.row), dialogue.get_response(*parent.row)};
  for (const std::string_view text : std::span(texts).first(parent.turn_count)) {
    if (!is_blank(text)) last_turn = turns_.append(dialogue.id, last_turn, text);
  }
  return last_turn;
}

}  // namespace rgfast
