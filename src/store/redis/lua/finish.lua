-- Ends turns and places, and records sales.
-- Input  [Finish]
-- Reply  the number sold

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
local function end_turn_or_place(id, ending, cool)
  local turn = read_turn(id)
  if turn and is_ended_by(turn, ending) then
    close_turn(id, cool)
    if turn.stage == "held" and ending.graced then
      count("entered")
    elseif turn.stage == "held" then
      refund()
    end
  else
    local line, score = find(id)
    if line and score <= ending.up_to then
      dequeue(line, id)
      count("dropped")
    end
  end
  spend(id, ending.up_to, ending.graced and "done" or "ended")
end

---@param finish table
local function settle(finish)
  local id, ending, sale = finish.id, given(finish.ending), given(finish.sale)
  local is_new_sale = sale and redis.call("SADD", RECEIPTS, sale.receipt) == 1
  if is_new_sale then
    record_sale(id, sale.items, given(sale.user))
    redis.call("ZREM", COOLING_ITEMS, id)
  end
  if is_new_sale and rules.identity then
    -- A user's purchase also ends whatever place they have taken since.
    end_turn_or_place(id, { up_to = stamp(), graced = ending and ending.graced }, false)
  elseif ending and not is_spent(id, ending.number) then
    end_turn_or_place(id, ending, not sale)
  end
end

for _, finish in ipairs(input) do
  settle(finish)
end
return reply(encode(state.sold))
