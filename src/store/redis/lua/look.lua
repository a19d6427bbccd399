-- Says where each visitor stands, putting back those who were set aside.
-- Input  [[id, number, score]]
-- Reply  [Standing]

return reply_to_each(function(ticket)
  local id, number, score = ticket[1], ticket[2], given(ticket[3])
  if is_spent(id, number) then
    return '"done"'
  end
  local turn = read_turn(id)
  if turn then
    turn.number = number
    return turn_json(id, turn)
  end
  if not score or has_bought(id) then
    return '"done"'
  end
  put_back(id, number, score)
  return waiting_json(id, number)
end)
