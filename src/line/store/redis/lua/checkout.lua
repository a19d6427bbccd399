-- Gives each turn one checkout at a time, and tells a repeat what became of the last.
-- Input  [Checkout]
-- Reply  [CheckoutStanding]

return reply_to_each(function(checkout)
  local id, record = checkout.id, read_checkout(checkout.id)
  if record.confirmation and checkout.number <= record.up_to then
    return encode({ over = { confirmation = record.confirmation } })
  end
  if record.attempt and record.attempt ~= checkout.attempt then
    return '"busy"'
  end
  local is_held = record.attempt ~= nil
  local may_begin = checkout.intent == "begin" and not is_spent(id, checkout.number) and not has_bought(id)
  if not is_held and not may_begin then
    return '{"over":{}}'
  end
  write_checkout(id, { attempt = checkout.attempt }, clock + CHECKOUT_LEASE)
  return '"granted"'
end)
