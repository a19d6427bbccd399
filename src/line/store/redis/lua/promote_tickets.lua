-- Moves each ticket to the ordinary line with the score that it has, unless its response has lifted another.
-- Input  [Lift]
-- Reply  [Standing]

return reply_to_each(function(lift)
  if redis.call("ZADD", RESPONSES, "NX", now, lift.response) == 1 then
    lift.place.line = ORDINARY
  end
  return standing(lift.place)
end)
