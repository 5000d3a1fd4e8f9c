// npm's oidc-provider, with a sign-in page that asks only for a subject.
// Its one argument is a JSON file, which is read again for each request.
import { readFileSync } from "node:fs";
import Provider from "oidc-provider";

const orders = () => JSON.parse(readFileSync(process.argv[2], "utf8"));
const { issuer, port, client, keys } = orders();
const FORM = `<!doctype html><title>Provider</title><link rel="icon" href="data:,">
<form><label>Subject <input name="subject"></label><button>Continue</button></form>`;

const provider = new Provider(issuer, {
  clients: [client],
  jwks: { keys },
  cookies: { keys: ["cookie-key-for-tests-only"] },
  pkce: { required: () => true },
  conformIdTokenClaims: false, // each account says what goes in its ID token
  claims: { profile: ["name", "preferred_username"], email: ["email"], groups: ["groups"] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: (use) => ({ ...orders().accounts[sub][use], sub }),
  }),
});

async function interact({ req, res, query }) {
  if (query.cancel) return provider.interactionResult(req, res, { error: "access_denied" });
  const { params } = await provider.interactionDetails(req, res);
  const grant = new provider.Grant({ accountId: query.subject, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId: query.subject }, consent: { grantId: await grant.save() } };
  return provider.interactionResult(req, res, result);
}

provider.use(async (context, next) => {
  if (!context.path.startsWith("/interaction/")) {
    await next();
    const changes = orders().changes[context.path];
    if (changes) context.body = { ...context.body, ...changes };
  } else if (context.querystring) context.redirect(await interact(context));
  else context.body = FORM;
});

provider.listen(port, "127.0.0.1");
