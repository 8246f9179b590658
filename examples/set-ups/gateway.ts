// A gateway forwards no header unless it is told to.
import { ApolloGateway, IntrospectAndCompose, RemoteGraphQLDataSource } from "@apollo/gateway";

// The gateway's context is { headers }, with the headers of the client's request.
export const gatewayFor = (subgraphs: { name: string; url: string }[]) =>
  new ApolloGateway({
    supergraphSdl: new IntrospectAndCompose({ subgraphs }),
    buildService: ({ url }) =>
      new RemoteGraphQLDataSource({
        url,
        willSendRequest({ request, context }) {
          for (const name of ["authorization", "idempotency-key"]) {
            if (context.headers?.[name]) request.http?.headers.set(name, context.headers[name]);
          }
        },
      }),
  });
