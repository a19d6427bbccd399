-- Part of two steps: where a token's visitor stands. One who was set aside is put back.

---@param place table
local function standing(place)
  local id, number, score = place.id, place.number, given(place.score)
  if is_spent(id, number) then
    return '"done"'
  end
  local turn = turn_for_token(id, number)
  if turn then
    redis.call("ZREM", PROVISIONAL, id)
    turn.number = number
    return turn_json(id, turn)
  end
  if not score or has_bought(id) then
    return '"done"'
  end
  -- A visitor with two tickets stands at the better of them.
  local line, current, current_score = line_for(place.line), find(id)
  if not current then
    note_change()
    score = kept_place(id).score == FIRST_SCORE and FIRST_SCORE or score
  elseif current == line then
    score = min(score, current_score)
  elseif is_better(line, current) then
    dequeue(current, id)
  else
    line, score = current, current_score
  end
  enqueue(line, id, score, place.lease or rules.ticket_lease)
  witness(number)
  return waiting_json(line, id, number, score)
end
