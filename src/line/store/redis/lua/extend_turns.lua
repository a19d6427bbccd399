-- Takes or extends turns, putting back those that the store does not know.
-- Input  [Stay]
-- Reply  null

-- The visitor was let in by a node alone, as in an outage or a dry run, or the store has lost the turn.
---@param stay table
local function adopt(stay)
  local line, score = find(stay.id)
  if line then
    dequeue(line, stay.id)
  end
  witness(stay.number)
  count("offered")
  count("entered")
  if stay.taken_at > state.counted_up_to then
    -- A newcomer whom a node lets in gets a number and a turn in the same instant.
    if not line and not stay.restored and stay.number == stay.taken_at then
      count("joined")
      records.count("arrived", stay.line)
    end
    records.count("offered", stay.line)
    count_wait(stay.line, score, stay.number, stay.taken_at)
  end
  return { stage = "entered", number = stay.number }
end

---@param stay table
local function extend(stay)
  local id = stay.id
  local turn = turn_for_token(id, stay.number) or adopt(stay)
  note_line(id, turn, stay.line)
  local lasts_until = stay.restored and now + rules.pass_lease or stay["until"]
  -- Nodes' clocks differ a little, and one may find the pass expired before another would.
  turn.tokens_up_to = max(turn.tokens_up_to or 0, stay["until"] - rules.slack)
  if turn.stage == "taken" then
    write_turn(id, turn)
    redis.call("ZADD", ACTIVE, "GT", deadline_for(turn.taken_at, lasts_until, rules.max_session), id)
    return
  end
  if turn.stage == "held" then
    enter(turn, stay.number, stay.taken_at)
  end
  turn.stage, turn.taken_at, turn.ticket = "taken", stay.taken_at, stay.number
  write_turn(id, turn)
  redis.call("ZADD", ACTIVE, deadline_for(stay.taken_at, lasts_until, rules.max_session), id)
  redis.call("ZREM", PROVISIONAL, id)
  log("taken", id, stay.taken_at)
end

for _, stay in ipairs(input) do
  local spent = spent_up_to(stay.id)
  if stay.number <= spent then
    -- A node missed the end of this turn, and renewed its pass. That pass could outlast every node's
    -- memory of the end, so they are all told again.
    log("ended", stay.id, spent)
  elseif stay.number > state.reset_at then
    extend(stay)
  end
end
return reply("null")
