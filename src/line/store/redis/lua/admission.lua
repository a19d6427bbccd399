-- The moves that several steps share: the limits, a turn's record, and the end of a ticket.

local function unsold()
  return rules.stock and max(rules.stock - state.sold, 0)
end

local function is_moving()
  local has_opened = false
  for _, line in ipairs(lines) do
    has_opened = has_opened or not line.is_early
  end
  return has_opened and recovery.may_admit() and not (rules.paused or closed)
end

-- A node of the first release may end a turn of staff, and leave it in their set.
local function count_staff()
  return redis.call("ZINTERCARD", 2, STAFF_TURNS, ACTIVE)
end

-- Items that are neither sold nor reserved, in a room with stock.
local function free_items()
  return rules.stock and max(unsold() - redis.call("ZCARD", ACTIVE) - redis.call("ZCARD", COOLING_ITEMS), 0)
end

-- How many turns may begin now.
local function allowance()
  if not is_moving() then
    return 0
  end
  local allowed = rate and budget.available() or math.huge
  if rules.max_active then
    allowed = min(allowed, rules.max_active - redis.call("ZCARD", ACTIVE) + count_staff())
  end
  if rules.stock then
    allowed = min(allowed, free_items())
  end
  return max(allowed, 0)
end

-- Whether a newcomer to `line` is admitted at once, with `waiting` in the lines that have opened.
---@param line table
---@param waiting number
local function is_quiet(line, waiting)
  return waiting == 0 and not line.is_early and not recovery.is_rebuilding() and allowance() > 0
end

---@param turn table
local function refund(turn)
  count("missed")
  records.count("missed", turn.line or ORDINARY)
  if rate then
    budget.refund()
  end
end

---@param happened string
---@param id string
---@param at number
local function log(happened, id, at)
  redis.call("XADD", LOG, format("%d-0", stamp()), "e", format('"%s","%s",%d', happened, id, at))
end

-- The number up to which a visitor's own tokens are void.
---@param id string
local function spent_up_to(id)
  return tonumber(redis.call("ZSCORE", SPENT, id)) or 0
end

---@param id string
---@param number number
local function is_spent(id, number)
  return number <= state.reset_at or number <= spent_up_to(id)
end

-- A user, or the holder of an invitation, comes back under the same id on any device, and may buy once.
---@param id string
local function is_lasting(id)
  return rules.identity or string.sub(id, -3) == "inv"
end

---@param id string
local function has_bought(id)
  return is_lasting(id) and redis.call("HEXISTS", BUYERS, id) == 1
end

-- Stages: "held" has not reached the shop; "entered" has, but its pass has not come back; "taken".
---@param id string
local function read_turn(id)
  local record = redis.call("HGET", TURNS, id)
  return record and cjson.decode(record)
end

---@param id string
---@param turn table
local function write_turn(id, turn)
  redis.call("HSET", TURNS, id, encode(turn))
end

---@param id string
---@param turn table
---@param line_id number
local function note_line(id, turn, line_id)
  turn.line = line_id ~= ORDINARY and line_id or turn.line
  if line_id == STAFF then
    redis.call("ZADD", STAFF_TURNS, 0, id)
  end
end

-- A wait runs from the visitor's arrival or their line's opening. `number` is that of their token.
---@param line_id number
---@param score number?
---@param number number
---@param at number
local function count_wait(line_id, score, number, at)
  local arrival = (score and score >= FIRST_TIMED_SCORE) and min(score, number) or number
  records.count_entry(line_id, at - max(arrival, line_for(line_id).opens_at))
end

-- The visitor of this turn reaches the shop. One who walked in has not waited.
---@param turn table
---@param number number
---@param at number
local function enter(turn, number, at)
  count("entered")
  count_wait(turn.line or ORDINARY, turn.score, turn.score and number or at, at)
end

---@param id string
---@param stage string
---@param line_id number
---@param score number?
local function begin_turn(id, stage, line_id, score)
  local turn = { stage = stage, number = stamp(), score = score }
  note_line(id, turn, line_id)
  write_turn(id, turn)
  local has_missed = score and kept_place(id).misses > 0
  redis.call("ZADD", ACTIVE, clock + (has_missed and rules.hold_again or rules.hold_turn), id)
  count("offered")
  records.count("offered", line_id)
  if stage == "entered" then
    enter(turn, turn.number, now)
  end
  return turn
end

-- When a pass for the visitor's turn must end.
---@param id string
---@param turn table
local function pass_end(id, turn)
  local session_end = turn.taken_at and rules.max_session and turn.taken_at + rules.max_session or math.huge
  return min(redis.call("ZSCORE", ACTIVE, id) + state.stalled - rules.slack, session_end)
end

-- The deadline of a turn whose pass ends at `pass_until`, or with its session.
---@param taken_at number
---@param pass_until number
---@param max_session number?
local function deadline_for(taken_at, pass_until, max_session)
  return min(pass_until, taken_at + (max_session or math.huge)) + rules.slack - state.stalled
end

---@param id string
---@param turn table
local function turn_json(id, turn)
  turn["until"], turn.networks = pass_end(id, turn), nil
  return encode({ turn = turn })
end

-- Frees a turn's place. With `cool`, its item stays reserved a little longer.
---@param id string
---@param cool boolean
local function close_turn(id, cool)
  redis.call("ZREM", ACTIVE, id)
  redis.call("ZREM", PROVISIONAL, id)
  redis.call("ZREM", STAFF_TURNS, id)
  redis.call("HDEL", TURNS, id)
  count("ended")
  if cool and rules.stock then
    redis.call("ZADD", COOLING_ITEMS, clock + COOLING, id)
  end
end

-- Voids the visitor's tokens numbered up to `number`.
---@param id string
---@param number number
---@param why string?
local function spend(id, number, why)
  witness(number)
  redis.call("ZADD", SPENT, number, id)
  if redis.call("ZREM", ASIDE, id) == 1 then
    redis.call("HDEL", PLACES, id)
  end
  log(why == "finished" and "done" or "ended", id, number)
  if why then
    records.note_departure(id, why)
  end
end

-- Ends a turn whose time is up. One that was never taken leaves its visitor their place.
---@param id string
---@param turn table
local function expire_turn(id, turn)
  close_turn(id, turn.stage ~= "held")
  if turn.stage == "held" then
    refund(turn)
  end
  local misses = kept_place(id).misses
  if turn.stage == "taken" then
    local is_session_over = rules.max_session and now >= turn.taken_at + rules.max_session
    -- During an outage, a user whose pass had expired may have been given a new ticket. That one is good.
    spend(id, min(stamp(), turn.tokens_up_to or math.huge), is_session_over and "ran_out_of_time" or "idled")
  elseif turn.score and misses + 1 >= MAX_OFFERS then
    spend(id, stamp(), "missed_last_turn")
  elseif turn.score then
    keep_place(id, turn.line or ORDINARY, turn.score, misses + 1)
    log("missed", id, now)
    records.note_departure(id, "missed_turn")
  else
    records.note_departure(id, turn.stage == "held" and "missed_last_turn" or "idled")
  end
end

-- The visitor's turn. A token that is newer than a turn's last pass shows that the turn is over, whatever its deadline.
---@param id string
---@param number number
local function turn_for_token(id, number)
  local turn = read_turn(id)
  if turn and turn.tokens_up_to and turn.tokens_up_to < number then
    expire_turn(id, turn)
    return nil
  end
  return turn
end

---@param id string
---@param items number
---@param details { user: string?, claim_id: string?, order: string? }
---@param turn table?
local function record_sale(id, items, details, turn)
  local line_id = turn and (turn.line or ORDINARY)
  records.count("orders", line_id)
  records.count("items", line_id, items)
  if unsold() ~= 0 then
    redis.call("HSET", COUNTS, "sold_at", format("%d", now))
  end
  local entry = { "visitor", id, "items", items }
  for _, name in ipairs({ "user", "claim_id", "order" }) do
    if details[name] then
      entry[#entry + 1], entry[#entry + 2] = name, details[name]
    end
  end
  redis.call("XADD", SALES, "*", unpack(entry))
  redis.call("HSETNX", BUYERS, id, details.claim_id or "")
  count("sold", items)
  note_change()
end

-- The `attempt` that holds the turn's checkout, or the last one's `confirmation` for tokens `up_to` a number.
---@param id string
---@return table
local function read_checkout(id)
  local lapses_at = tonumber(redis.call("ZSCORE", CHECKOUT_ENDS, id))
  local record = lapses_at and lapses_at > clock and redis.call("HGET", CHECKOUTS, id)
  return record and cjson.decode(record) or {}
end

---@param id string
---@param record table
---@param lapses_at number
local function write_checkout(id, record, lapses_at)
  redis.call("HSET", CHECKOUTS, id, encode(record))
  redis.call("ZADD", CHECKOUT_ENDS, lapses_at, id)
end

---@param ... string
local function forget_checkouts(...)
  redis.call("HDEL", CHECKOUTS, ...)
  redis.call("ZREM", CHECKOUT_ENDS, ...)
end
