-- Says where each visitor stands, putting back those who were set aside.
-- Input  [Place]
-- Reply  [Standing]

return reply_to_each(function(place)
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
  local line, current = find(id)
  if line then
    -- A visitor with two tickets stands at the better of them.
    score = min(score, current)
  else
    line = line_for(place.line)
    stir()
  end
  enqueue(line, id, score, rules.ticket_lease)
  witness(number)
  return waiting_json(line, id, number, score)
end)
