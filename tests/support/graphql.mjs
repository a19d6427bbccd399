// A shop with one GraphQL endpoint, on npm's Apollo Server: `node graphql.mjs PORT`.
// It takes batches and persisted queries, and `{ orders }` says how many orders it has taken.

import process from "node:process";
import { setTimeout } from "node:timers/promises";

import { ApolloServer } from "@apollo/server";
import { startStandaloneServer } from "@apollo/server/standalone";

const typeDefs = `
  type Order { id: Int!, count: Int! }
  type Query { orders: Int!, order(id: Int!): Order, meet(others: Int!): Boolean! }
  type Mutation { addToCart: Order!, placeOrder(count: Int! = 1): Order }
`;

/** @type {{ id: number, count: number }[]} */
const orders = [];
let arrived = 0;

const resolvers = {
  Query: {
    orders: () => orders.length,
    order: (/** @type {unknown} */ _, /** @type {{ id: number }} */ { id }) => orders[id - 1],
    // It answers only once that many others have come, which they cannot if they are sent one at a time.
    async meet(/** @type {unknown} */ _, /** @type {{ others: number }} */ { others }) {
      arrived += 1;
      for (let tries = 0; tries < 1000 && arrived <= others; tries += 1) await setTimeout(10);
      return arrived > others;
    },
  },
  Mutation: {
    addToCart: () => ({ id: 999, count: 1 }),
    async placeOrder(/** @type {unknown} */ _, /** @type {{ count: number }} */ { count }) {
      await setTimeout(300);
      if (count > 9) throw new Error("The card was declined");
      orders.push({ id: orders.length + 1, count });
      return orders.at(-1);
    },
  },
};

const server = new ApolloServer({ typeDefs, resolvers, allowBatchedHttpRequests: true });
await startStandaloneServer(server, { listen: { host: "127.0.0.1", port: Number(process.argv[2]) } });
