-- Moves the line: ends what is overdue, offers the turns that the limits allow, and reports.
-- Every node calls it. The budget and the clock are here, so more callers add no admissions.
-- Input  Tick
-- Reply  Ticked

---@param key string
---@param score number
---@param limit number
local function up_to(key, score, limit)
  return redis.call("ZRANGE", key, "-inf", score, "BYSCORE", "LIMIT", 0, limit)
end

-- Learns from a token that there was a line before this data, where no node remembers it.
---@param old_token table
local function heed(old_token)
  if old_token.proves_loss and rules.stock and state.halt == NEVER_HALTED then
    state.halt = HALTED
  end
  if now < state.born + rules.absent_after then
    if state.rebuild_until == 0 then
      state.settle_until = max(state.settle_until, now + SETTLE_AFTER_LOSS)
    end
    state.repaired_at = max(state.repaired_at, state.born)
    state.rebuild_until = max(state.rebuild_until, now + REBUILD_QUIET)
  end
end

local function cool()
  for _, id in ipairs(input.busy) do
    redis.call("ZADD", COOLING_ITEMS, "XX", clock + COOLING, id)
  end
  local cooled = up_to(COOLING_ITEMS, clock, TRIM)
  if #cooled > 0 then
    redis.call("ZREM", COOLING_ITEMS, unpack(cooled))
  end
end

---@param id string
---@param score number|string
---@param misses number
local function keep_place(id, score, misses)
  redis.call("HSET", PLACES, id, format("%d %d", score, misses))
  redis.call("ZADD", ASIDE, now, id)
end

local function end_overdue_turns()
  local overdue = up_to(ACTIVE, clock, TURNS_PER_TICK)
  for _, id in ipairs(overdue) do
    local turn = read_turn(id) or {}
    close_turn(id, turn.stage ~= "held")
    if turn.stage == "held" then
      refund()
    end
    local misses = select(2, kept_place(id)) + 1
    if turn.stage == "taken" or (turn.score and misses >= MAX_OFFERS) then
      spend(id, stamp(), "ended")
    elseif turn.score then
      keep_place(id, turn.score, misses)
      log("missed", id, now)
    end
  end
  return #overdue == TURNS_PER_TICK
end

---@param lease_end string|false
local function is_absent(lease_end)
  return not lease_end or struct.unpack(LEASE, lease_end) * 1000 <= clock
end

-- A ticket brings its place back by itself. A user may return on another device, without it.
---@param ids string[]
local function set_aside(ids)
  if #ids == 0 then
    return
  end
  if has_identity then
    for i, score in ipairs(redis.call("ZMSCORE", WAITING, unpack(ids))) do
      keep_place(ids[i], score, (select(2, kept_place(ids[i]))))
    end
  end
  redis.call("ZREM", WAITING, unpack(ids))
  redis.call("HDEL", LEASES, unpack(ids))
  count("dropped", #ids)
end

---@param id string
local function offer(id)
  local score = tonumber(redis.call("ZSCORE", WAITING, id))
  dequeue(id)
  begin_turn(id, "held", score)
  log("offered", id, now)
  state.frontier = max(state.frontier, score)
  if rate then
    spend_on_line()
  end
end

local function offer_turns()
  if not is_moving() then
    state.owed = 0
  end
  refill(redis.call("ZCARD", WAITING) > 0)
  local allowed, examined = allowance(), 0
  local highest = now < state.rebuild_until and state.repaired_at or "+inf"
  while allowed > 0 and examined < TURNS_PER_TICK do
    local front = up_to(WAITING, highest, min(allowed, TURNS_PER_TICK - examined))
    if #front == 0 then
      break
    end
    examined = examined + #front
    local absent = {}
    for i, lease_end in ipairs(redis.call("HMGET", LEASES, unpack(front))) do
      if is_absent(lease_end) then
        absent[#absent + 1] = front[i]
      else
        offer(front[i])
        allowed = allowed - 1
      end
    end
    set_aside(absent)
  end
  return allowed > 0 and examined == TURNS_PER_TICK
end

-- Walks a stretch of the line for those who have gone silent, starting over at its end.
local function sweep()
  if clock < state.sweep_at then
    return false
  end
  local stretch = redis.call("ZRANGE", WAITING, format("(%d", state.swept_to), "+inf", "BYSCORE", "LIMIT", 0, SWEEP)
  local absent = {}
  for i, lease_end in ipairs(#stretch > 0 and redis.call("HMGET", LEASES, unpack(stretch)) or {}) do
    if #absent < SWEEP_DROPS and is_absent(lease_end) then
      absent[#absent + 1] = stretch[i]
    end
  end
  local more = #absent == SWEEP_DROPS
  local reached = more and absent[#absent] or stretch[SWEEP]
  state.swept_to = reached and tonumber(redis.call("ZSCORE", WAITING, reached)) or 0
  state.sweep_at = more and 0 or clock + SWEEP_PAUSE
  set_aside(absent)
  return more
end

local function trim()
  redis.call("XTRIM", LOG, "MINID", "~", format("%d", now - call.turn_memory), "LIMIT", 10 * TRIM)
  -- Early tickets last until the opening and beyond.
  if before_opening then
    return false
  end
  local before = now - max(state.lifetime, rules.keep_place) - call.turn_memory
  local spent, aside = up_to(SPENT, before, TRIM), up_to(ASIDE, before, TRIM)
  if #spent > 0 then
    redis.call("ZREM", SPENT, unpack(spent))
  end
  if #aside > 0 then
    redis.call("ZREM", ASIDE, unpack(aside))
    redis.call("HDEL", PLACES, unpack(aside))
  end
  return #spent == TRIM or #aside == TRIM
end

local function figures()
  local waiting, totals = redis.call("ZCARD", WAITING), {}
  for _, name in ipairs({ "joined", "offered", "entered", "missed", "dropped", "ended" }) do
    totals[name] = state[name]
  end
  return {
    now = now,
    known = { born = state.born, last = state.last },
    reset_at = state.reset_at,
    repaired_at = state.repaired_at,
    frontier = state.frontier,
    waiting = waiting,
    active = redis.call("ZCARD", ACTIVE),
    cooling = redis.call("ZCARD", COOLING_ITEMS),
    sold = state.sold,
    totals = totals,
    quiet = is_quiet(waiting),
    rebuilding = now < state.rebuild_until,
    halted = state.halt == HALTED,
    next_batch_in = max(max(state.next_batch, state.calm_at) - clock, 0),
    adapted = {
      admit = state.adapted,
      base = state.adapted_base,
      strain = state.adapted_strain,
      at = state.adapted_at,
    },
    overrides = overrides,
    adjusted_at = state.adjusted_at,
  }
end

state.lifetime = max(state.lifetime, input.lifetime)
if given(input.old_token) then
  heed(input.old_token)
end
if before_opening then
  state.frontier = 0
end
cool()
local more = false
for _, work in ipairs({ end_overdue_turns, offer_turns, sweep, trim }) do
  more = work() or more
end

local events = redis.call("XRANGE", LOG, format("%d", input.cursor + 1), "+", "COUNT", EVENTS_PER_TICK)
for i, entry in ipairs(events) do
  events[i] = format("[%s,%s]", string.sub(entry[1], 1, -3), entry[2][2])
end
more = more or #events == EVENTS_PER_TICK
local happenings = table.concat(events, ",")
return reply(format('{"figures":%s,"more":%s,"events":[%s]}', encode(figures()), encode(more), happenings))
