-- Notes that a node is alive, and lists those that are.
-- KEYS[1]  the roster. It has no TTL, or a full Redis with a volatile-* policy would evict it
-- ARGV[1]  Member
-- Reply    [Member]

local member = cjson.decode(ARGV[1])
local now = read_clock()
redis.call("HSET", KEYS[1], member.id, format("%s %d", member.rooms, now))

local members, entries = list(), redis.call("HGETALL", KEYS[1])
for i = 1, #entries, 2 do
  local rooms, heard_at = string.match(entries[i + 1], "(%S+) (%d+)")
  if tonumber(heard_at) > now - NODE_TIMEOUT then
    members[#members + 1] = { id = entries[i], rooms = rooms }
  else
    redis.call("HDEL", KEYS[1], entries[i])
  end
end
return encode(members)
