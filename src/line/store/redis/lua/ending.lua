-- Part of two steps: a turn or a place ends before its time.

-- A user keeps one id, so news of an earlier turn's end can arrive during a later one.
---@param turn table
---@param ending table
local function is_ended_by(turn, ending)
  if turn.ticket then
    return turn.ticket <= ending.up_to
  end
  if turn.score and not ending.restored then
    -- The turn was offered to this ticket while the news was on its way.
    return turn.score <= ending.up_to
  end
  return turn.number <= ending.up_to
end

---@param id string
---@param ending table
---@param cool boolean
---@param why string?
local function end_turn_or_place(id, ending, cool, why)
  local turn = read_turn(id)
  if turn and is_ended_by(turn, ending) then
    close_turn(id, cool)
    if turn.stage == "held" and ending.graced then
      enter(turn, ending.number or ending.up_to, now)
    elseif turn.stage == "held" then
      refund(turn)
    end
  else
    local line, score = find(id)
    if line and score <= ending.up_to then
      dequeue(line, id)
      count("dropped")
    end
  end
  spend(id, ending.up_to, ending.graced and "finished" or why)
end
