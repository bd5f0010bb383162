import type { IncomingMessage } from "node:http";
import { ApiError, hasReason } from "../../runtime/client/api-error.ts";
import type { Credentials } from "../../runtime/client/credentials.ts";
import { Transport, type Call } from "../../runtime/client/transport.ts";

type Advise = (message: string) => string | undefined;

/** A transport that adds advice to the message of each forbidden call. */
export class AdvisingTransport extends Transport {
  readonly #advise: Advise;

  constructor(credentials: Credentials, maxSockets: number, onSilence: () => void, advise: Advise) {
    super(credentials, maxSockets, onSilence);
    this.#advise = advise;
  }

  override async open(call: Call): Promise<IncomingMessage> {
    try {
      return await super.open(call);
    } catch (error) {
      if (!hasReason(error, "Forbidden")) throw error;
      const advice = this.#advise(error.message);
      throw advice ? new ApiError(`${error.message}; ${advice}`, error) : error;
    }
  }
}
