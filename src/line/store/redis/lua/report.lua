-- Adds up the nodes' traffic, and keeps the dashboard's history. It touches no line and no turn.
-- Input  Report
-- Reply  Reported

local buckets, requests = {}, 0
for bucket, answers in ipairs(input.traffic.latencies) do
  buckets[bucket], requests = bucket, requests + answers
end
local checks = { passed = 0, failed = 0, unanswered = 0 }
if requests > 0 then
  note_change()
end

local last_sequence = string.match(redis.call("HGET", NODES, input.node) or "-1", "%S+")
if input.sequence > tonumber(last_sequence) then
  local open = input.unanswered
  redis.call("HSET", NODES, input.node, format("%d %d %d %d", input.sequence, clock, open.requests, open.longest))
  for field, amount in pairs(input.counts) do
    records.add(field, amount)
  end
  records.save()
  redis.call("HINCRBY", TRAFFIC, "errors", input.traffic.errors)
  for bucket, answers in ipairs(input.traffic.latencies) do
    if answers > 0 then
      redis.call("HINCRBY", TRAFFIC, bucket, answers)
    end
  end
  for outcome in pairs(checks) do
    count("checks_" .. outcome, input.checks[outcome])
  end
end

local nodes, unanswered, reports = list(), { requests = 0, longest = 0 }, redis.call("HGETALL", NODES)
for i = 1, #reports, 2 do
  -- A node of the first release says nothing of its open requests.
  local reported_at, open, longest = string.match(reports[i + 1], " (%d+) ?(%d*) ?(%d*)")
  if tonumber(reported_at) > clock - NODE_TIMEOUT then
    nodes[#nodes + 1] = reports[i]
    unanswered.requests = unanswered.requests + (tonumber(open) or 0)
    unanswered.longest = max(unanswered.longest, tonumber(longest) or 0)
  else
    redis.call("HDEL", NODES, reports[i])
  end
end

if given(input.sources) then
  setmetatable(input.sources.top, LIST)
end
local has_room = redis.call("HLEN", SOURCES) < MAX_SUMMARIES or redis.call("HEXISTS", SOURCES, input.node) == 1
if given(input.sources) and has_room then
  redis.call("HSET", SOURCES, input.node, encode(input.sources))
end
local sources, summaries = {}, redis.call("HGETALL", SOURCES)
for i = 1, #summaries, 2 do
  if tonumber(string.match(summaries[i + 1], '"until":(%d+)')) > now then
    sources[#sources + 1] = summaries[i + 1]
  else
    redis.call("HDEL", SOURCES, summaries[i])
  end
end

local adapted = given(input.adapted)
if adapted and given(input.follows) == optional("adapted_at") then
  state.adapted, state.adapted_base = given(adapted.admit) or 0, given(adapted.base) or 0
  state.adapted_strain, state.adapted_at = adapted.strain, adapted.at
end

if given(input.point) and clock >= state.charted_at + HISTORY_STEP then
  state.charted_at = clock
  redis.call("RPUSH", HISTORY, input.point)
  redis.call("LTRIM", HISTORY, -HISTORY_LENGTH, -1)
end

local traffic = { errors = tonumber(redis.call("HGET", TRAFFIC, "errors")) or 0, latencies = {} }
for bucket, answers in ipairs(redis.call("HMGET", TRAFFIC, unpack(buckets))) do
  traffic.latencies[bucket] = tonumber(answers) or 0
end
for outcome in pairs(checks) do
  checks[outcome] = state["checks_" .. outcome]
end
local counts, counted = {}, redis.call("HGETALL", COUNTS)
for i = 1, #counted, 2 do
  counts[#counts + 1] = format('"%s":%s', counted[i], counted[i + 1])
end
local REPORTED_JSON = '{"nodes":%s,"traffic":%s,"checks":%s,"unanswered":%s,"sources":[%s],"counts":{%s}}'
return reply(format(REPORTED_JSON, encode(nodes), encode(traffic), encode(checks), encode(unanswered),
  table.concat(sources, ","), table.concat(counts, ",")))
