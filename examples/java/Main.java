// Calls the service with the standard library alone. A real program would add a JSON library.

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.Arrays;
import java.util.regex.Pattern;

public class Main {
    static final String URL = System.getenv().getOrDefault("VARIATE_URL", "http://127.0.0.1:8000");
    static final String KEY = System.getenv().getOrDefault("VARIATE_API_KEY", "none");
    static final HttpClient CLIENT = HttpClient.newHttpClient();

    static String call(String operation, String json) throws IOException, InterruptedException {
        var request = HttpRequest.newBuilder(URI.create(URL + "/v1/" + operation))
                .header("Content-Type", "application/json")
                .header("Authorization", "Bearer " + KEY)
                .POST(HttpRequest.BodyPublishers.ofString(json))
                .build();
        var reply = CLIENT.send(request, HttpResponse.BodyHandlers.ofString());
        if (reply.statusCode() != 200) {
            throw new IOException(reply.statusCode() + ": " + reply.body());
        }
        return reply.body();
    }

    /** The list under a key. parseDouble also reads Infinity, -Infinity and NaN. */
    static double[] numbers(String reply, String key) {
        var found = Pattern.compile('"' + key + "\":\\[(.*?)]").matcher(reply);
        String list = found.results().findFirst().orElseThrow().group(1).replace("\"", "");
        return Arrays.stream(list.split(",")).mapToDouble(Double::parseDouble).toArray();
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        double[] points = {0.5, 2, Double.POSITIVE_INFINITY};
        String request = """
                {"distribution": {"family": "pareto", "scale": 1, "alpha": 2}, "value": %s}
                """.formatted(Arrays.toString(points));

        String reply = call("log_prob/gradient", request);
        System.out.println("log_prob: " + Arrays.toString(numbers(reply, "result")));
        System.out.println("its derivative in alpha: " + Arrays.toString(numbers(reply, "alpha")));

        try {
            call("ppf", request);
        } catch (IOException problem) {
            System.out.println("an error: " + problem.getMessage());
        }
    }
}
