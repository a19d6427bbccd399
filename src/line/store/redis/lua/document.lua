-- Reads a document, or replaces it if the caller has seen its last version.
-- KEYS[1]  a hash of `revision` and `text`
-- ARGV     the revision that the caller knows, as JSON; and to replace it, the new one and its text
-- Reply    Document

local known = given(cjson.decode(ARGV[1]))
local revision = redis.call("HGET", KEYS[1], "revision") or nil
local text
if revision ~= known then
  text = redis.call("HGET", KEYS[1], "text") or nil
elseif ARGV[2] then
  revision = cjson.decode(ARGV[2])
  redis.call("HSET", KEYS[1], "revision", revision, "text", ARGV[3])
end
return encode({ now = read_clock(), revision = revision, text = text })
