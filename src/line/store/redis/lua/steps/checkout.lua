-- Gives each turn one checkout at a time, records its order as sent, and tells a repeat what became of the last.
-- Input  [Checkout]
-- Reply  [CheckoutStanding]

local buyers = require("buyers")
local checkouts = require("checkouts")
local json = require("json")
local orders = require("orders")
local step = require("step")
local tokens = require("tokens")

local GRANTED, OVER = '"granted"', '{"over":{}}'

return step.run_for_each(function(checkout)
  local id, attempt = checkout.id, checkout.attempt
  local record, order = checkouts.read(id), orders.read(id)
  if checkout.intent == "renew" then
    if (record.attempt or order.attempt) ~= attempt then
      return OVER
    end
    orders.lock(id, attempt)
    return GRANTED
  end
  local may_begin = checkout.intent == "begin" and not (tokens.is_spent(id, checkout.number) or buyers.has_bought(id))
  local is_confirmed = record.confirmation and checkout.number <= record.up_to
  if is_confirmed and (not may_begin or checkout.request == record.request) then
    return json.encode({ over = { confirmation = record.confirmation, request = record.request } })
  elseif record.attempt and record.attempt ~= attempt then
    return '"busy"'
  elseif order.attempt and order.attempt ~= attempt and orders.warn_of_unknown(id, order) then
    return '"unknown"'
  elseif not may_begin and not record.attempt then
    return OVER
  end
  orders.open(checkout)
  orders.lock(id, attempt)
  return GRANTED
end)
