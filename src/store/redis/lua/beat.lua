-- Renews the leases of those who are in line. It runs for nearly every poll, so it takes only their ids.
-- Input  [the line that their tickets name, [id]], with at least one id
-- Reply  [the index, from 0, of each who is not in that line, or has a provisional ticket]

local line, ids, renewed = line_for(input[1]), input[2], lease(rules.ticket_lease)
local present, renewals, length, missing = redis.call("HMGET", line.leases, unpack(ids)), {}, 0, {}
for i = 1, #ids do
  if present[i] and not is_provisional(present[i]) then
    renewals[length + 1], renewals[length + 2], length = ids[i], renewed, length + 2
  else
    missing[#missing + 1] = i - 1
  end
end
if length > 0 then
  redis.call("HSET", line.leases, unpack(renewals))
end
return reply("[" .. table.concat(missing, ",") .. "]")
