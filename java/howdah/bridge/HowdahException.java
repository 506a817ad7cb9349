package howdah.bridge;

import java.io.IOException;

/** An error from Howdah. The message includes the remedy. */
public final class HowdahException extends IOException {
  private static final long serialVersionUID = 1L;

  /** One of the codes in docs/reference/error-codes.md. */
  public final String code;

  HowdahException(String code, String message) {
    super(message + " [" + code + "]");
    this.code = code;
  }
}
