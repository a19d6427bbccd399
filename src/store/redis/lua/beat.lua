-- Records signs of life from the line, putting back those who were set aside.
-- Input  [[id, number, score]], at least one
-- Reply  null

local ids = {}
for i, ticket in ipairs(input) do
  ids[i] = ticket[1]
end

local renewed, renewals = lease(call.ticket_lease), {}
for i, present in ipairs(redis.call("HMGET", LEASES, unpack(ids))) do
  local id, number, score = ids[i], input[i][2], input[i][3]
  if present then
    renewals[#renewals + 1] = id
    renewals[#renewals + 1] = renewed
  elseif given(score) and not (is_spent(id, number) or read_turn(id) or has_bought(id)) then
    put_back(id, number, score)
  end
end
if #renewals > 0 then
  redis.call("HSET", LEASES, unpack(renewals))
end
return reply("null")
