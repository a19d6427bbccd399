-- Gives each turn one checkout at a time, and tells a repeat what became of the last.
-- Input  [Checkout]
-- Reply  [CheckoutStanding]

local buyers = require("buyers")
local checkouts = require("checkouts")
local constants = require("constants")
local json = require("json")
local room = require("room")
local step = require("step")
local tokens = require("tokens")

return step.run_for_each(function(checkout)
  local id, record = checkout.id, checkouts.read(checkout.id)
  if record.confirmation and checkout.number <= record.up_to then
    return json.encode({ over = { confirmation = record.confirmation } })
  end
  if record.attempt and record.attempt ~= checkout.attempt then
    return '"busy"'
  end
  local is_held = record.attempt ~= nil
  local may_begin = checkout.intent == "begin" and not (tokens.is_spent(id, checkout.number) or buyers.has_bought(id))
  if not is_held and not may_begin then
    return '{"over":{}}'
  end
  checkouts.write(id, { attempt = checkout.attempt }, room.clock + constants.CHECKOUT_LEASE)
  return '"granted"'
end)
