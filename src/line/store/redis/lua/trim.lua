-- Part of the tick: drops the records that no token can need any more. `queue/retention.rs` gives the reasons.

---@param expires_at number
local function note_lifetime(expires_at)
  state.lifetime = max(state.lifetime, expires_at - now)
  state.newer_lifetime = max(state.newer_lifetime, expires_at - now)
  state.all_until = max(state.all_until, expires_at)
end

---@param expires_at number?
local function note_tickets(expires_at)
  -- A node of the first release raises `lifetime` itself, and says nothing more of its tickets.
  local raised_to = state.lifetime > state.noted_lifetime and state.lifetime
  if now >= state.older_until then
    state.lifetime, state.newer_lifetime, state.older_until = state.newer_lifetime, 0, state.all_until
  end
  if raised_to then
    note_lifetime(now + raised_to)
  end
  if expires_at then
    note_lifetime(expires_at)
  end
  state.noted_lifetime = state.lifetime
end

local function trim()
  local lapsed = up_to(CHECKOUT_ENDS, clock, TRIM)
  if #lapsed > 0 then
    forget_checkouts(unpack(lapsed))
  end
  local more_addresses = addresses.trim()
  local responses = up_to(RESPONSES, now - RESPONSE_MEMORY, TRIM)
  if #responses > 0 then
    redis.call("ZREM", RESPONSES, unpack(responses))
  end
  local forgotten = now - rules.turn_memory
  redis.call("XTRIM", LOG, "MINID", "~", format("%d", forgotten), "LIMIT", 10 * TRIM)
  -- Early tickets last until the opening and beyond.
  if before_opening then
    return false
  end
  local expired = forgotten - max(state.lifetime, rules.keep_place)
  local spent, aside = up_to(SPENT, expired, TRIM), up_to(ASIDE, expired, TRIM)
  if #spent > 0 then
    redis.call("ZREM", SPENT, unpack(spent))
  end
  if #aside > 0 then
    redis.call("ZREM", ASIDE, unpack(aside))
    redis.call("HDEL", PLACES, unpack(aside))
  end
  return #spent == TRIM or #aside == TRIM or #lapsed == TRIM or more_addresses
end
