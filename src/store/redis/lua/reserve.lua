-- Keeps the items of these visitors reserved a little longer, if their turns have just ended.
-- Input  [id], at least one
-- Reply  null

local deadline, members = format("%d", clock + COOLING), {}
for i, id in ipairs(input) do
  members[2 * i - 1], members[2 * i] = deadline, id
end
redis.call("ZADD", COOLING_ITEMS, "XX", unpack(members))
return reply("null")
