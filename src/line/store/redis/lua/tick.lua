-- Moves the lines: ends what is overdue, offers the turns that the limits allow, and reports.
-- Every node calls it. The budget and the clock are here, so more callers add no admissions.
-- Input  Tick
-- Reply  Ticked

-- Learns from a token that there was a line before this data, where no node remembers it.
---@param old_token table
local function heed(old_token)
  if old_token.proves_loss and rules.stock then
    recovery.doubt_sales(false)
  end
  if now < state.born + rules.absent_after then
    recovery.old_token_seen()
  end
  note_change()
end

local function release_items()
  local cooled = up_to(COOLING_ITEMS, clock, TRIM)
  if #cooled > 0 then
    redis.call("ZREM", COOLING_ITEMS, unpack(cooled))
  end
end

local function end_overdue_turns()
  -- One node may have reported an old pass, and another have yet to report its renewal or its end.
  if recovery.is_settling() then
    return false
  end
  local overdue = up_to(ACTIVE, clock, TURNS_PER_TICK)
  for _, id in ipairs(overdue) do
    expire_turn(id, read_turn(id) or {})
  end
  return #overdue == TURNS_PER_TICK
end

-- A ticket brings its place back by itself. A lasting id may return on another device, without it.
---@param line table
---@param ids string[]
local function set_aside(line, ids)
  if #ids == 0 then
    return
  end
  for _, id in ipairs(ids) do
    if is_lasting(id) then
      keep_place(id, line.id, redis.call("ZSCORE", line.waiting, id), kept_place(id).misses)
    end
    records.note_departure(id, "went_silent")
  end
  dequeue(line, unpack(ids))
  count("dropped", #ids)
end

---@param line table
---@param id string
local function score_of(line, id)
  return tonumber(redis.call("ZSCORE", line.waiting, id))
end

-- A visitor who is silent is skipped, and so is a provisional ticket with a firm one behind it.
---@param line table
---@param id string
---@param lease_end string|false
local function is_skipped(line, id, lease_end)
  return is_silent(lease_end) or (provisional.may_yield(lease_end) and score_of(line, id) <= state.last_firm)
end

---@param line table
---@param id string
---@param lease_end string
local function offer(line, id, lease_end)
  local score, yields_at = score_of(line, id), provisional.yields_at(lease_end)
  if yields_at then
    redis.call("ZADD", PROVISIONAL, yields_at, id)
  end
  -- A node that had yet to be given the visitor's lane may have put them in the ordinary line too.
  for _, any in ipairs(lines) do
    dequeue(any, id)
  end
  state[line.frontier] = max(state[line.frontier], score)
  begin_turn(id, "held", line.id, score)
  log("offered", id, now)
  if rate then
    budget.spend_on_line()
  end
end

-- Returns whether the limits allowed more than one tick can offer.
local function offer_turns()
  if not is_moving() then
    budget.forgive()
  end
  budget.refill(count_opened() > 0)
  local allowed, unexamined = allowance(), TURNS_PER_TICK

  ---@param line table
  ---@param highest_score number|string
  local function serve(line, highest_score)
    while allowed > 0 and unexamined > 0 and not line.is_early do
      local front = up_to(line.waiting, highest_score, min(allowed, unexamined))
      if #front == 0 then
        break
      end
      unexamined = unexamined - #front
      local skipped = {}
      for i, lease_end in ipairs(redis.call("HMGET", line.leases, unpack(front))) do
        if is_skipped(line, front[i], lease_end) then
          skipped[#skipped + 1] = front[i]
        else
          offer(line, front[i], lease_end)
          allowed = allowed - 1
        end
      end
      set_aside(line, skipped)
    end
  end

  -- Someone whom support has put first goes before the lanes ahead of their own too.
  for rank = 2, #lines do
    serve(lines[rank], FIRST_SCORE)
  end
  for _, line in ipairs(lines) do
    serve(line, recovery.highest_score())
  end
  return allowed > 0 and unexamined == 0
end

-- Gives the places of provisional turns to firm tickets. Returns whether there may be more to give.
local function offer_provisional_turns()
  local unexamined = TURNS_PER_TICK
  for _, line in ipairs(lines) do
    while not line.is_early and provisional.is_in_the_way() do
      local id = up_to(line.waiting, recovery.highest_score(), 1)[1]
      if not id or score_of(line, id) > state.last_firm then
        break
      end
      if unexamined == 0 then
        return true
      end
      unexamined = unexamined - 1
      local lease_end = redis.call("HGET", line.leases, id)
      if is_skipped(line, id, lease_end) then
        set_aside(line, { id })
      elseif is_provisional(lease_end) then
        return false
      else
        provisional.make_room()
        if allowance() == 0 then
          return false
        end
        offer(line, id, lease_end)
      end
    end
  end
  return false
end

-- Walks a stretch of a line for those who have gone silent, starting over at its end.
---@param line table
local function sweep_line(line)
  local after = format("(%d", state[line.swept_to])
  local stretch = redis.call("ZRANGE", line.waiting, after, "+inf", "BYSCORE", "LIMIT", 0, SWEEP)
  local leases = #stretch > 0 and redis.call("HMGET", line.leases, unpack(stretch)) or {}
  local silent = {}
  for i, lease_end in ipairs(leases) do
    if #silent < SWEEP_DROPS and is_silent(lease_end) then
      silent[#silent + 1] = stretch[i]
    end
  end
  local more = #silent == SWEEP_DROPS
  local reached = more and silent[#silent] or stretch[SWEEP]
  state[line.swept_to] = reached and score_of(line, reached) or 0
  set_aside(line, silent)
  return more
end

local function sweep()
  if clock < state.sweep_at then
    return false
  end
  local more = false
  for _, line in ipairs(lines) do
    more = sweep_line(line) or more
  end
  state.sweep_at = more and clock or clock + SWEEP_PAUSE
  return more
end

---@param outpaced boolean
local function figures(outpaced)
  local waiting, opened, staff, line_figures, totals = 0, 0, count_staff(), {}, {}
  for i, line in ipairs(lines) do
    line_figures[i] = { id = line.id, waiting = redis.call("ZCARD", line.waiting), frontier = optional(line.frontier) }
    waiting = waiting + line_figures[i].waiting
    opened = opened + (line.is_early and 0 or line_figures[i].waiting)
  end
  for _, name in ipairs({ "joined", "offered", "entered", "missed", "dropped", "ended" }) do
    totals[name] = state[name]
  end
  local first_deadline = redis.call("ZRANGE", ACTIVE, 0, 0, "WITHSCORES")[2]
  return {
    now = now,
    change_marker = { version = { born = state.born, last = state.last }, changes = state.stirs },
    reset_at = optional("reset_at"),
    recovery = recovery.figures(),
    lines = line_figures,
    waiting = waiting,
    active = redis.call("ZCARD", ACTIVE) - staff,
    staff = staff,
    addresses = redis.call("ZCARD", ADDRESSES),
    cooling = redis.call("ZCARD", COOLING_ITEMS),
    sold = state.sold,
    totals = totals,
    quiet = is_quiet(line_for(ORDINARY), opened),
    outpaced = outpaced,
    next_batch_in = budget.next_batch_in(),
    next_deadline = first_deadline and first_deadline + state.stalled,
    adapted = {
      admit = optional("adapted"),
      base = optional("adapted_base"),
      strain = state.adapted_strain,
      at = optional("adapted_at"),
    },
  }
end

-- Those that the calling node has yet to hear of.
local function revocations()
  local after, revoked = given(input.revoked_up_to) or 0, list()
  if state.revoked_at > after then
    local from = format("(%d", after)
    local found = redis.call("ZRANGE", REVOKED, from, "+inf", "BYSCORE", "LIMIT", 0, BATCH, "WITHSCORES")
    for i = 1, #found, 2 do
      revoked[#revoked + 1] = { found[i], tonumber(found[i + 1]) }
    end
  end
  return revoked
end

-- The tickets of a node that has yet to hear of a reset are void.
note_tickets(is_same_sale and given(input.tickets_expire_at) or nil)
if given(input.old_token) then
  heed(input.old_token)
end
if input.is_reporting then
  recovery.node_is_reporting()
end
for _, line in ipairs(lines) do
  if line.is_early then
    state[line.frontier] = 0
  end
end
release_items()
local more_to_shorten = shorten_turns()
local more_overdue = end_overdue_turns()
local outpaced = offer_turns()
local more_in_the_way = not outpaced and offer_provisional_turns()
local more_silent = sweep()
local more_to_trim = trim()

local events = redis.call("XRANGE", LOG, format("%d", (given(input.cursor) or 0) + 1), "+", "COUNT", EVENTS_PER_TICK)
for i, entry in ipairs(events) do
  events[i] = format("[%s,%s]", string.sub(entry[1], 1, -3), entry[2][2])
end
local more_to_move = more_to_shorten or more_overdue or outpaced or more_in_the_way
local revoked = revocations()
local more = more_to_move or more_silent or more_to_trim or #events == EVENTS_PER_TICK or #revoked == BATCH
local TICKED_JSON = '{"figures":%s,"more":%s,"events":[%s],"revoked":%s}'
return reply(format(TICKED_JSON, encode(figures(outpaced)), encode(more), table.concat(events, ","), encode(revoked)))
