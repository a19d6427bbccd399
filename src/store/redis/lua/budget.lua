-- How many turns may begin now. `queue/budget.rs` does the same arithmetic, and gives the reasons.

local TICK_ALLOWANCE = 250000

local function rate_in_force()
  local admit, every = rules.admit, rules.every
  if not (admit and every) then
    return nil
  end
  if rules.adapts and state.adapted > 0 then
    admit = min(admit, floor(state.adapted))
  end
  local burst = rules.batch and admit or rules.burst or max(floor(admit * 1000000 / every), 1)
  return { admit = admit, every = every, burst = burst }
end
local rate = rate_in_force()

---@param span number
local function worth(span)
  return rate.admit * span / rate.every
end

---@param line_waits boolean
local function refill_batch(line_waits)
  state.next_batch = min(state.next_batch, clock + rate.every)
  state.calm_at = min(state.calm_at, clock + rate.every)
  local due = max(state.next_batch, state.calm_at)
  if state.credit >= rate.admit then
    state.credit, state.next_batch = rate.admit, clock + rate.every
  elseif clock >= due then
    local start = (line_waits and clock - due < TICK_ALLOWANCE) and due or clock
    state.credit, state.next_batch = rate.admit, start + rate.every
  end
end

---@param line_waits boolean
local function refill(line_waits)
  if not rate then
    return
  end
  local elapsed = clock - state.filled_at
  state.filled_at = clock
  local recent = worth(min(elapsed, TICK_ALLOWANCE))
  if not line_waits then
    state.owed = 0
  end
  state.spare = state.owed > 0 and min(state.spare, 1) + recent / 2 or 0
  if rules.batch then
    refill_batch(line_waits)
  else
    local starved = line_waits and state.credit < 1
    local ceiling = starved and max(rate.burst, state.credit + recent) or rate.burst
    state.credit = min(ceiling, state.credit + worth(elapsed))
  end
end

local function spend_on_line()
  if min(state.spare, state.owed) >= 1 then
    state.spare, state.owed = state.spare - 1, state.owed - 1
  else
    state.credit = state.credit - 1
  end
end

local function spend_on_newcomer()
  state.credit = state.credit - 1
  state.calm_at = max(state.calm_at, clock) + floor(rate.every / rate.admit)
end

local function refund()
  count("missed")
  if rate then
    state.owed = min(state.owed + 1, floor(rate.burst + worth(rules.hold_turn)))
  end
end

local function unsold()
  return rules.stock and max(rules.stock - state.sold, 0)
end

local function is_moving()
  return not (rules.paused or before_opening or closed or state.halt == HALTED or now < state.settle_until)
end

local function allowance()
  if not is_moving() then
    return 0
  end
  local active = redis.call("ZCARD", ACTIVE)
  local allowed = rate and floor(state.credit) + floor(min(state.spare, state.owed)) or math.huge
  if rules.max_active then
    allowed = min(allowed, rules.max_active - active)
  end
  if rules.stock then
    allowed = min(allowed, unsold() - active - redis.call("ZCARD", COOLING_ITEMS))
  end
  return max(allowed, 0)
end

---@param waiting number
local function is_quiet(waiting)
  return waiting == 0 and now >= state.rebuild_until and allowance() > 0
end
