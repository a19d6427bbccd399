-- Drops the records that no token can need any more. `model/retention.rs` gives the reasons.

local addresses = require("addresses")
local constants = require("constants")
local keys = require("keys")
local room = require("room")
local rules = require("rules")
local sorted = require("sorted")

local trim = {}

local max, state, now = math.max, room.state, room.now

---@param expires_at number
local function note_lifetime(expires_at)
  state.lifetime = max(state.lifetime, expires_at - now)
  state.newer_lifetime = max(state.newer_lifetime, expires_at - now)
  state.all_until = max(state.all_until, expires_at)
end

---@param expires_at number? that of the longest-lived ticket that the caller has signed
function trim.note_tickets(expires_at)
  -- The oldest stored data has a `lifetime` and no generations. Its tickets may last that long from now.
  local unnoted = state.lifetime > state.noted_lifetime and state.lifetime
  if now >= state.older_until then
    state.lifetime, state.newer_lifetime, state.older_until = state.newer_lifetime, 0, state.all_until
  end
  if unnoted then
    note_lifetime(now + unnoted)
  end
  if expires_at then
    note_lifetime(expires_at)
  end
  state.noted_lifetime = state.lifetime
end

-- Trims a sorted set, and the hash that has a record for each of its members.
---@param key string
---@param score number
---@param hash string
local function trim_with_records(key, score, hash)
  local members, more = sorted.trim(key, score)
  if #members > 0 then
    redis.call("HDEL", hash, unpack(members))
  end
  return more
end

-- Returns whether there may be more to drop.
function trim.drop_old_records()
  local more_checkouts = trim_with_records(keys.checkout_ends, room.clock, keys.checkouts)
  local more_orders = trim_with_records(keys.order_ends, room.clock, keys.orders)
  local _, more_addresses = sorted.trim(keys.addresses, addresses.lapsed_up_to)
  sorted.trim(keys.responses, now - constants.RESPONSE_MEMORY)
  local forgotten = now - rules.turn_memory
  redis.call("XTRIM", keys.log, "MINID", "~", string.format("%d", forgotten), "LIMIT", 10 * constants.TRIM)
  -- Early tickets last until the opening and beyond.
  if room.is_before_opening then
    return false
  end
  local expired = forgotten - max(state.lifetime, rules.keep_place)
  local _, more_spent = sorted.trim(keys.spent, expired)
  local more_places = trim_with_records(keys.aside, expired, keys.places)
  return more_spent or more_places or more_checkouts or more_orders or more_addresses
end

return trim
