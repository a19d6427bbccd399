-- Ends turns and places, and records sales.
-- Input  [Finish]
-- Reply  the number sold

---@param finish table
local function settle(finish)
  local id, sale = finish.id, given(finish.sale)
  local bought = sale and redis.call("SADD", RECEIPTS, sale.receipt) == 1
  if bought then
    record_sale(id, sale.items, given(sale.user))
    redis.call("ZREM", COOLING_ITEMS, id)
  end
  -- A user's purchase also ends whatever place they have taken since.
  local ends_all = bought and has_identity
  if is_spent(id, finish.number) and not ends_all then
    return
  end

  local at = ends_all and stamp() or max(finish.at, finish.number)
  local turn = read_turn(id)
  if turn then
    close_turn(id, not sale)
    at = max(at, turn.number)
    if turn.stage == "held" and finish.graced then
      count("entered")
    elseif turn.stage == "held" then
      refund()
    end
  elseif (tonumber(redis.call("ZSCORE", WAITING, id)) or math.huge) <= at then
    dequeue(id)
    count("dropped")
  end
  spend(id, at, finish.graced and "done" or "ended")
end

for _, finish in ipairs(input) do
  settle(finish)
end
return reply(encode(state.sold))
