-- What a visitor's checkouts have left open. `gate/order` draws an order's states.

local buyers = require("buyers")
local checkouts = require("checkouts")
local constants = require("constants")
local json = require("json")
local keys = require("keys")
local room = require("room")
local rules = require("rules")

---@class OpenOrder
---@field attempt string? it is sent while it has the lock, and unknown without it
---@field sent_at number?
---@field user string?
---@field told_at number? when the buyer was first told that it is unknown
---@field may_be_placed boolean? an earlier checkout may have placed an order, which a thank-you page can show
---@field request string? of the last that the shop answered

local orders = {}

local clock = room.clock

---@param id string
---@return OpenOrder
function orders.read(id)
  local record = redis.call("HGET", keys.orders, id)
  return record and cjson.decode(record) or {}
end

---@param id string
---@param order OpenOrder
local function remember(id, order)
  redis.call("HSET", keys.orders, id, json.encode(order))
  redis.call("ZADD", keys.order_ends, clock + constants.CHECKOUT_MEMORY, id)
end

---@param id string
local function forget(id)
  redis.call("HDEL", keys.orders, id)
  redis.call("ZREM", keys.order_ends, id)
end

-- The order no longer holds its item.
---@param id string
local function release(id)
  if redis.call("ZREM", keys.unsettled, id) == 1 then
    room.note_change()
    redis.call("ZADD", keys.cooling, "XX", clock + constants.COOLING, id)
  end
end

---@param id string
---@param attempt string
function orders.lock(id, attempt)
  checkouts.write(id, { attempt = attempt }, clock + constants.CHECKOUT_LEASE)
  redis.call("ZADD", keys.unsettled, "XX", clock + constants.CHECKOUT_LEASE, id)
end

-- Returns whether the visitor's unknown order stands in the way of another.
---@param id string
---@param order OpenOrder
function orders.warn_of_unknown(id, order)
  order.told_at = order.told_at or clock
  redis.call("HSET", keys.orders, id, json.encode(order))
  return redis.call("ZSCORE", keys.unsettled, id) or clock < order.told_at + constants.RETRY_UNKNOWN_AFTER
end

---@param sent table a `SentOrder`
function orders.open(sent)
  local id, earlier = sent.id, orders.read(sent.id)
  remember(id, {
    attempt = sent.attempt,
    sent_at = sent.sent_at,
    user = json.given(sent.user),
    may_be_placed = earlier.may_be_placed or (earlier.attempt and earlier.attempt ~= sent.attempt),
    request = earlier.request,
  })
  if rules.stock or buyers.is_lasting(id) then
    redis.call("ZREM", keys.order_ends, id)
    redis.call("ZADD", keys.unsettled, clock, id)
    if redis.call("HEXISTS", keys.turns, id) == 0 then
      redis.call("ZADD", keys.cooling, constants.NEVER, id)
    end
  end
end

-- For a store that has lost the order, or was away when it was sent.
---@param sent table a `SentOrder`
---@param is_with_shop boolean
function orders.restore(sent, is_with_shop)
  local has_bought = redis.call("HEXISTS", keys.buyers, sent.id) == 1
  local is_settled = has_bought or redis.call("SISMEMBER", keys.receipts, sent.attempt) == 1
  if not is_settled and not orders.read(sent.id).attempt then
    orders.open(sent)
    if is_with_shop then
      orders.lock(sent.id, sent.attempt)
    end
  end
end

---@param id string
---@param ended table an `AttemptEnd`
function orders.end_attempt(id, ended)
  if checkouts.read(id).attempt == ended.attempt then
    checkouts.forget(id)
  end
  local order = orders.read(id)
  local is_own = order.attempt == ended.attempt
  -- A checkout that took no lock is heard of only now.
  local is_news = not order.attempt and redis.call("HEXISTS", keys.buyers, id) == 0
  if ended.outcome == "unknown" and is_own then
    room.note_change()
    redis.call("ZADD", keys.unsettled, "XX", clock, id)
    return
  elseif ended.outcome == "answered" and (is_own or is_news) then
    order.may_be_placed, order.request = true, json.given(ended.request)
  elseif not is_own then
    return
  elseif ended.outcome == "elsewhere" then
    order.may_be_placed = false
  end
  release(id)
  order.attempt = nil
  if order.may_be_placed then
    remember(id, order)
  else
    forget(id)
  end
end

-- The shop or the operator has said what became of the visitor's order.
---@param id string
function orders.settle(id)
  local attempt = orders.read(id).attempt
  if attempt and not checkouts.read(id).attempt then
    redis.call("SADD", keys.receipts, attempt)
  end
  release(id)
  forget(id)
end

return orders
