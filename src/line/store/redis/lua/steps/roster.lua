-- Notes that a node is alive, and lists those that are.
-- Keys     `roster`. It has no TTL, or a full Redis with a volatile-* policy would evict it
-- ARGV[1]  Member
-- Reply    [Member]

local constants = require("constants")
local json = require("json")
local keys = require("keys")
local time = require("time")

local member = cjson.decode(ARGV[1])
local mark = member.is_steady and "" or " unsteady"
redis.call("HSET", keys.roster, member.id, string.format("%s %d%s", member.rooms, time.now, mark))

local members, entries = json.list({}), redis.call("HGETALL", keys.roster)
for i = 1, #entries, 2 do
  local rooms, heard_at, rest = string.match(entries[i + 1], "(%S+) (%d+)(.*)")
  if tonumber(heard_at) > time.now - constants.NODE_TIMEOUT then
    members[#members + 1] = { id = entries[i], rooms = rooms, is_steady = rest ~= " unsteady" }
  else
    redis.call("HDEL", keys.roster, entries[i])
  end
end
return json.encode(members)
