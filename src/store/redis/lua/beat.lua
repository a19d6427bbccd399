-- Renews the leases of those who are in line. It runs for nearly every poll, so it takes only their ids.
-- Input  [id], at least one
-- Reply  [the index, from 0, of each who is not in line]

local renewed, renewals, length, missing = lease(call.ticket_lease), {}, 0, {}
local present = redis.call("HMGET", LEASES, unpack(input))
for i = 1, #input do
  if present[i] then
    renewals[length + 1], renewals[length + 2], length = input[i], renewed, length + 2
  else
    missing[#missing + 1] = i - 1
  end
end
if length > 0 then
  redis.call("HSET", LEASES, unpack(renewals))
end
return reply("[" .. table.concat(missing, ",") .. "]")
