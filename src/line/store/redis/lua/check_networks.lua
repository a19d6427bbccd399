-- Notes the network on which each pass is used, unless it has been on too many others lately.
-- Input  [Sighting]
-- Reply  [whether it is let in]

return reply_to_each(function(sighting)
  local turn = read_turn(sighting.id)
  if not turn or not rules.networks_per_pass then
    return "true"
  end
  local networks, others = {}, 0
  for network, seen_at in pairs(turn.networks or {}) do
    if network ~= sighting.network and seen_at > now - NETWORK_MEMORY then
      networks[network], others = seen_at, others + 1
    end
  end
  if others >= rules.networks_per_pass then
    return "false"
  end
  networks[sighting.network] = now
  turn.networks = networks
  write_turn(sighting.id, turn)
  return "true"
end)
