-- Takes or extends turns, putting back those that the store does not know.
-- Input  [Stay]
-- Reply  null

local max_session = rules.max_session or (rules.stock and STOCK_MAX_SESSION) or math.huge

---@param stay table
local function extend(stay)
  local id = stay.id
  local turn = read_turn(id)
  if not turn then
    -- Admitted while the store was away, or lost by it.
    dequeue(id)
    witness(stay.number)
    count("offered")
    turn = { stage = "held", number = stay.number }
  end
  local taken_at = turn.taken_at or stay.taken_at
  local deadline = min(stay["until"], taken_at + max_session) + call.slack - state.stalled
  if turn.stage == "taken" then
    redis.call("ZADD", ACTIVE, "GT", deadline, id)
    return
  end
  if turn.stage == "held" then
    count("entered")
  end
  turn.stage, turn.taken_at = "taken", taken_at
  write_turn(id, turn)
  redis.call("ZADD", ACTIVE, deadline, id)
  log("taken", id, taken_at)
end

for _, stay in ipairs(input) do
  local spent_at = tonumber(redis.call("ZSCORE", SPENT, stay.id)) or 0
  if stay.number <= spent_at then
    -- A node that missed the end has slid the pass, which could outlast every node's memory of it.
    log("ended", stay.id, spent_at)
  elseif stay.number > state.reset_at then
    extend(stay)
  end
end
return reply("null")
